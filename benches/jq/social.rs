//! The social filter beside hand-written serde structs and stock jaq.

use std::borrow::Cow;
use std::hint::black_box;
use std::io::Write;

use jaq_core::data::JustLut;
use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars};
use kajaq::jq::{Filter, Output};
use kajaq_testcontainers::social::{FILTER, Posts};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{time, time_filter};

#[derive(Deserialize)]
struct Post<'a> {
    #[serde(borrow)]
    content: Content<'a>,
    #[serde(borrow, default)]
    language: Vec<Language<'a>>,
    #[serde(borrow, default)]
    sentiment: Vec<Sentiment<'a>>,
}

#[derive(Deserialize, Serialize)]
struct Content<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
    created_at: u64,
}

#[derive(Deserialize)]
struct Language<'a> {
    confidence: f64,
    code: &'a str,
}

#[derive(Deserialize)]
struct Sentiment<'a> {
    #[serde(borrow)]
    entity: Cow<'a, str>,
    level: &'a str,
    confidence: f64,
}

#[derive(Serialize)]
struct Reshaped<'a> {
    content: &'a Content<'a>,
    entities: Vec<Entity<'a>>,
    language: Option<&'a str>,
}

#[derive(Serialize)]
struct Entity<'a> {
    name: &'a str,
    sentiment: &'a str,
}

fn with_serde(record: &[u8], output: &mut Vec<u8>) {
    let post: Post<'_> = serde_json::from_slice(record).unwrap();
    let confident = post.sentiment.iter().filter(|sentiment| sentiment.confidence > 0.3);
    let likeliest =
        post.language.iter().max_by(|one, other| one.confidence.total_cmp(&other.confidence));
    let reshaped = Reshaped {
        content: &post.content,
        entities: confident.map(|it| Entity { name: &it.entity, sentiment: it.level }).collect(),
        language: likeliest.map(|language| language.code),
    };
    serde_json::to_writer(output, &reshaped).unwrap();
}

/// jaq with its own values, reader and writer.
fn with_stock_jaq() -> impl Fn(&[u8], &mut Vec<u8>) {
    // The other definitions need optional features, which would only lengthen the build.
    let definitions =
        jaq_core::defs().chain(jaq_std::defs().filter(|it| ["null", "max_by"].contains(&it.name)));
    let arena = Arena::default();
    let modules = Loader::new(definitions).load(&arena, File { code: FILTER, path: () }).unwrap();
    let functions = jaq_core::funs().chain(jaq_std::base_funs());
    let filter = Compiler::default().with_funs(functions).compile(modules).unwrap();
    move |record, output| {
        let context = Ctx::<JustLut<jaq_json::Val>>::new(&filter.lut, Vars::new([]));
        for result in filter.id.run((context, jaq_json::read::parse_single(record).unwrap())) {
            write!(output, "{}", result.unwrap()).unwrap();
        }
    }
}

pub fn run() {
    let records: Vec<_> = Posts::new(1).take(10_000).collect();
    let filter = Filter::compile(FILTER).unwrap();
    let bytes = records.iter().map(String::len).sum::<usize>() / records.len();
    let ours = time_filter(&filter, &records, 20);
    println!("\nThe social filter on {bytes}-byte records\n");
    println!("| Engine | ns per record | Times kajaq's |\n|---|--:|--:|");
    let row = |name: &str, time: f64| println!("| {name} | {time:.0} | {:.2} |", time / ours);
    row("kajaq", ours);
    row("kajaq, validating only", time_filter(&Filter::compile("empty").unwrap(), &records, 20));

    let peer = |name: &str, passes, work: &dyn Fn(&[u8], &mut Vec<u8>)| {
        let (mut expected, mut actual) = (Output::new(), Vec::new());
        for record in &records {
            expected.clear();
            actual.clear();
            filter.run(record.as_bytes(), &mut expected).unwrap();
            work(record.as_bytes(), &mut actual);
            let parse = |json| serde_json::from_slice::<Value>(json).unwrap();
            assert_eq!(parse(&actual), parse(expected.as_bytes()), "{name}");
        }
        let rewrite = |record: &[u8]| {
            actual.clear();
            work(record, &mut actual);
            black_box(&actual);
        };
        row(name, time(&records, passes, rewrite));
    };
    peer("Hand-written borrowed serde structs", 20, &with_serde);
    peer("Stock jaq", 5, &with_stock_jaq());
}
