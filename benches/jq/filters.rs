//! Realistic filters beside jq 1.8, and how time grows with a document.

use std::io::{Seek, Write};
use std::process::Command;
use std::slice;

use fastrand::Rng;
use kajaq::jq::{Filter, Output};

use super::documents::{change, envelope, order, wide_object};
use super::time_filter;

type Document = fn(&mut Rng, usize) -> String;

const FILTERS: [(&str, Document, &str); 18] = [
    ("reshape", order, "{id, email: .user.email, lines: [.items[] | {sku, qty}]}"),
    ("total", order, "{id, total: (.items | map(.price * .qty) | add)}"),
    ("select", order, r#"select(.type == "paid" and any(.items[]; .qty > 2))"#),
    (
        "route",
        order,
        r#"{topic: (if .type == "void" then "refunds" else "orders.\(.type)" end), value: .}"#,
    ),
    ("redact", order, r#"del(.user.card) | .user.email |= sub("^[^@]+"; "***")"#),
    ("mask digits", order, r#".user.card |= gsub("\\d(?=\\d{4})"; "*")"#),
    ("enrich", order, r#". + {version: 2, day: (.ts | strftime("%Y-%m-%d"))} | .meta.seen = true"#),
    ("pick", order, "pick(.id, .user.email, .items[0].sku)"),
    ("explode", order, ". as {$id, $ts} | .items[] | {$id, $ts, sku, price}"),
    (
        "flatten",
        order,
        r#"[paths(scalars) as $path | {key: ($path | join(".")), value: getpath($path)}] | from_entries"#,
    ),
    ("rename keys", order, "with_entries(.key |= ascii_upcase)"),
    (
        "drop nulls",
        order,
        r#"walk(if type == "object" then with_entries(select(.value != null)) else . end)"#,
    ),
    ("update items", order, ".items[] |= (.price *= 100 | del(.tags))"),
    (
        "group",
        order,
        ".items | group_by(.tags[0]) | map({tag: .[0].tags[0], qty: (map(.qty) | add)})",
    ),
    ("count", order, "reduce .items[] as $item ({}; .[$item.name] += $item.qty)"),
    (
        "log line",
        order,
        r#"[.id, (.ts | todate), (.user.email | capture("@(?<host>.+)").host), (.items | length)] | @csv"#,
    ),
    ("unwrap CDC", change, r#"select(.op != "d") | .after + {_op: .op, _table: .source.table}"#),
    ("unwrap string", envelope, ".payload | fromjson | {id, skus: (.items | map(.sku) | unique)}"),
];

const SIZES: [usize; 3] = [200, 2000, 50_000];
const BYTES_PER_RUN: usize = 2_000_000;

/// jq's output, and the seconds of CPU that it took. The shell's `times` measures those.
fn run_jq(filter: &str, records: &[String]) -> (Vec<u8>, f64) {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(records.join("\n").as_bytes()).unwrap();
    input.rewind().unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-c", "\"$0\" -c \"$1\" && times >&2"]).arg(kajaq_testcontainers::jq()).arg(filter);
    let output = shell.env("LC_ALL", "C").stdin(input).output().unwrap();
    let times = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{times}");
    let seconds = |time: &str| {
        let (minutes, seconds) = time.trim_end_matches('s').split_once('m').unwrap();
        minutes.parse::<f64>().unwrap() * 60.0 + seconds.parse::<f64>().unwrap()
    };
    (output.stdout, times.lines().last().unwrap().split(' ').map(seconds).sum())
}

fn lines(filter: &Filter, records: &[String]) -> Vec<u8> {
    let mut output = Output::new();
    records.iter().for_each(|record| filter.run(record.as_bytes(), &mut output).unwrap());
    output.iter().flat_map(|result| [result, b"\n"]).flatten().copied().collect()
}

pub fn beside_jq() {
    println!("\nTimes as fast as jq 1.8, less its start-up (and kajaq's µs per record)\n");
    println!("| Filter | 0.2 KB | 2 KB | 50 KB |\n|---|--:|--:|--:|");
    let mut ratios = Vec::new();
    for (name, document, text) in FILTERS {
        let filter = Filter::compile(text).unwrap();
        let (_, start_up) = run_jq(text, &[]);
        print!("| {name} |");
        for size in SIZES {
            let mut random = Rng::with_seed(1);
            let records: Vec<_> =
                (0..BYTES_PER_RUN / size).map(|_| document(&mut random, size)).collect();
            // Each side counts with its quickest of three passes.
            let runs = (0..3).map(|_| run_jq(text, &records));
            let (expected, seconds) = runs.min_by(|one, other| one.1.total_cmp(&other.1)).unwrap();
            assert!(lines(&filter, &records) == expected, "{name} does not give what jq gives");
            let theirs = (seconds - start_up) * 1e9 / records.len() as f64;
            let ours = time_filter(&filter, &records, 3);
            print!(" {:.1} ({:.2}) |", theirs / ours, ours / 1000.0);
            ratios.push(theirs / ours);
        }
        println!();
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!(
        "\nGeometric mean {mean:.1}, least {:.1}",
        ratios.iter().copied().fold(f64::INFINITY, f64::min)
    );
}

pub fn scaling() {
    println!("\nNanoseconds per key of one object\n");
    println!("| Filter | 100 keys | 1,000 | 10,000 | 100,000 |\n|---|--:|--:|--:|--:|");
    for text in [
        ".",
        "map_values(. + 1)",
        "with_entries(.key += \"!\")",
        ". * .",
        "[keys_unsorted[] as $key | .[$key]]",
        "reduce to_entries[] as $entry ({}; .[$entry.key] = 1)",
        "reduce keys_unsorted[] as $key (.; del(.[$key]))",
    ] {
        let filter = Filter::compile(text).unwrap();
        print!("| `{}` |", text.replace('|', "\\|"));
        for keys in [100, 1000, 10_000, 100_000] {
            print!(
                " {:.0} |",
                time_filter(&filter, slice::from_ref(&wide_object(keys)), 8) / keys as f64
            );
        }
        println!();
    }
}
