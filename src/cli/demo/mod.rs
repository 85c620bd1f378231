//! `kajaq demo`: the real pipeline over real sockets, with nothing to install.

mod check;
pub(crate) mod social;
mod windows;

use std::time::Instant;

use kajaq::client::{
    Admin, Config, Consumer, ErrorKind, MessageRef, NewTopic, Position, Producer, Record,
};
use kajaq::mock::Broker;
use kajaq::pipeline::Pipe;

use self::check::Verifier;
use self::windows::Windows;
use super::Failure;
use super::colour::bold;
use super::connect::Connect;
use super::reader::BoundedReader;
use super::session::{block_on, defaults, notify, print};
use super::signals::Signals;
use super::table::{counted, digits};

const PARTITIONS: i32 = 4;
const POSTS_PER_CALL: usize = 1000;

/// The first post, short enough to show.
const SAMPLE: &str = concat!(
    r#"{"content":{"text":"The ferry was late again, but Priya made the wait fun.","created_at":1524599100},"#,
    r#""language":[{"confidence":0.11,"code":"nl"},{"confidence":0.89,"code":"en"}],"#,
    r#""sentiment":[{"entity":"ferry","level":"negative","confidence":0.62},"#,
    r#"{"entity":"priya","level":"positive","confidence":0.21}]}"#,
);

const NEXT: &str = "  kajaq broker --topic posts:4 --topic texts:4 &
  export KAJAQ_BROKERS=localhost:9092
  kajaq bench produce -t posts --records 100000
  kajaq pipe --from posts --to texts --group first --until-end '{text: .content.text}'
  kajaq consume -t texts -c 3";

const EXAMPLES: &str = "\
Examples:
  kajaq demo
  kajaq demo -b localhost:9092 --records 1000000

KAJAQ_BROKERS alone does not point the demo at a cluster. On a cluster, it makes topics and
groups named kajaq-demo-…, and deletes them afterwards.";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The number of records to generate and process
    #[arg(long, value_name = "N", default_value_t = 200_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    records: u32,

    #[command(flatten)]
    connect: Connect,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let mut config = arguments.connect.apply(defaults()?)?;
    let broker = (!arguments.connect.names_cluster()).then(Broker::start).transpose();
    let broker =
        broker.map_err(|why| Failure::running(format_args!("cannot start a broker: {why}")))?;
    if let Some(address) = broker.as_ref().map(Broker::bootstrap) {
        config = config.set("bootstrap.servers", &address)?;
        print(format_args!("Started a Kafka broker in memory, on {address}.\n"))?;
    }
    let group = format!("kajaq-demo-{:08x}", fastrand::u32(..));
    let demo = Demo {
        config,
        input: format!("{group}-posts"),
        output: format!("{group}-reshaped"),
        totals: format!("{group}-totals"),
        group,
    };
    block_on(async {
        let admin = Admin::connect(&demo.config).await?;
        let mut signals = Signals::listen().map_err(Failure::running)?;
        let outcome = tokio::select! {
            outcome = demo.perform(&admin, arguments.records as usize) => outcome,
            () = signals.next() => Err(Failure::running("stopped by a signal")),
        };
        if broker.is_none() {
            demo.clean_up(&admin).await;
        }
        outcome
    })?;
    print(format_args!("\n{}\n{NEXT}\n", bold("Try next")))
}

struct Demo {
    config: Config,
    group: String,
    input: String,
    output: String,
    /// The topic that the windows go to, and the group that counts them.
    totals: String,
}

impl Demo {
    async fn perform(&self, admin: &Admin, records: usize) -> Result<(), Failure> {
        for topic in [&self.input, &self.output, &self.totals] {
            admin.create_topic(&NewTopic::new(topic).partitions(PARTITIONS)).await?;
        }
        let mut verifier = self.load(records).await?;
        let [posts, inputs, results] =
            ["post", "record", "result"].map(|noun| counted(records, noun));
        print(format_args!("Wrote {posts} to a topic of {PARTITIONS} partitions.\n"))?;
        show("The filter", social::FILTER)?;

        let pipe = Pipe::new(&self.config, &self.input, &self.output, &self.group);
        let pipeline = pipe.filter(social::FILTER).build().map_err(Failure::usage)?;
        let started = Instant::now();
        let status = pipeline.until_end(true).run().await.map_err(Failure::running)?;
        let seconds = started.elapsed().as_secs_f64();

        let (sample, windows) = self.verify(&mut verifier).await?;
        show("Before", &fold(SAMPLE))?;
        show("After", &fold(&sample))?;
        let rate = bold(&format!("{} records/s", digits((records as f64 / seconds) as u64)));
        let megabytes = status.bytes_in as f64 / 1e6 / seconds;
        print(format_args!(
            "\nConsumed, reshaped and produced {inputs} in {seconds:.2} s: {rate}, {megabytes:.0} MB/s.\n\
             Verified {results} against plain Rust: each is right, there once, and in order.\n"
        ))?;
        self.aggregate(windows).await?;
        if cfg!(debug_assertions) {
            notify("note: this is a debug build; one made with --release is many times faster");
        }
        Ok(())
    }

    /// Writes the posts, each keyed by its number.
    async fn load(&self, records: usize) -> Result<Verifier, Failure> {
        let producer = Producer::connect(&self.config).await?;
        let posts = [SAMPLE.to_owned()].into_iter().chain(social::Posts::new(1)).take(records);
        let mut keyed =
            posts.enumerate().map(|(number, post)| (number.to_string(), post)).peekable();
        let mut verifier = Verifier::default();
        while keyed.peek().is_some() {
            let chunk: Vec<_> = keyed.by_ref().take(POSTS_PER_CALL).collect();
            chunk
                .iter()
                .try_for_each(|(_, post)| verifier.expect(post))
                .map_err(Failure::running)?;
            let records =
                chunk.iter().map(|(key, post)| Record::new(&self.input).key(key).value(post));
            // The flush below reports any failure.
            drop(producer.send_many(records).await?);
            tokio::task::yield_now().await;
        }
        producer.flush().await.map_err(Failure::running)?;
        Ok(verifier)
    }

    /// Reads the output back. Gives what became of the sample, and what the windows must hold.
    async fn verify(&self, verifier: &mut Verifier) -> Result<(String, Windows), Failure> {
        let (mut sample, mut windows) = (String::new(), Windows::default());
        self.read(&self.output, |message| {
            if verifier.check(message)? == 0 {
                sample = text(message);
            }
            windows.expect(message).map_err(|why| why.to_string())
        })
        .await?;
        verifier.finish().map_err(wrong)?;
        Ok((sample, windows))
    }

    /// Counts the reshaped posts in windows, with state in the broker's topics.
    async fn aggregate(&self, mut windows: Windows) -> Result<(), Failure> {
        show("Then a windowed aggregate, exactly once", windows::PROCESSORS)?;
        let pipe = Pipe::new(&self.config, &self.output, &self.totals, &self.totals);
        let pipeline = pipe.processors(windows::PROCESSORS).exactly_once().build();
        pipeline.map_err(Failure::usage)?.until_end(true).run().await.map_err(Failure::running)?;

        let mut results = Vec::new();
        self.read(&self.totals, |message| {
            results.push((message.timestamp(), text(message)));
            windows.check(&text(message))
        })
        .await?;
        windows.finish(PARTITIONS).map_err(wrong)?;
        results.sort();
        if !results.is_empty() {
            let first: Vec<_> = results.iter().take(3).map(|(_, json)| &**json).collect();
            show("The first windows", &first.join("\n"))?;
        }
        print(format_args!(
            "\nVerified {} against plain Rust. The last ones stay open, in the state.\n",
            counted(results.len(), "closed window")
        ))
    }

    /// Shows `check` every committed record of `topic`.
    async fn read(
        &self,
        topic: &str,
        mut check: impl FnMut(MessageRef<'_>) -> Result<(), String>,
    ) -> Result<(), Failure> {
        let config = self.config.clone().auto_commit(false);
        let consumer = Consumer::connect(&config.set("isolation.level", "read_committed")?).await?;
        let partitions = consumer.partitions(topic).await?;
        let mut reader = BoundedReader::to_end(&consumer, &partitions, None).await?;
        consumer.assign(partitions.into_iter().map(|each| (each, Position::Beginning)))?;
        while let Some(slice) = reader.next().await? {
            slice.iter().try_for_each(&mut check).map_err(wrong)?;
        }
        Ok(())
    }

    async fn clean_up(&self, admin: &Admin) {
        let state = format!("{}-{}", self.totals, windows::NAME);
        let internal = ["changelog", "repartition"].map(|kind| format!("{state}-{kind}"));
        let mut outcomes = Vec::new();
        for topic in [&self.input, &self.output, &self.totals].into_iter().chain(&internal) {
            outcomes.push(admin.delete_topic(topic).await);
        }
        for group in [&self.group, &self.totals, &state] {
            outcomes.push(admin.delete_group(group).await);
        }
        for error in outcomes.into_iter().filter_map(Result::err) {
            if ![ErrorKind::UnknownTopic, ErrorKind::UnknownGroup].contains(&error.kind()) {
                notify(format_args!("note: cleanup failed: {error}"));
            }
        }
    }
}

fn wrong(why: String) -> Failure {
    Failure::running(format_args!("the output is wrong: {why}"))
}

fn text(message: MessageRef<'_>) -> String {
    String::from_utf8_lossy(message.value().unwrap_or_default()).into_owned()
}

fn show(title: &str, text: &str) -> Result<(), Failure> {
    print(format_args!("\n{}\n  {}\n", bold(title), text.replace('\n', "\n  ")))
}

/// The sample or its result, with a line for each field.
fn fold(json: &str) -> String {
    [r#""language":"#, r#""sentiment":["#, r#""entities":"#]
        .iter()
        .fold(json.to_owned(), |json, field| {
            json.replace(&format!(",{field}"), &format!(",\n {field}"))
        })
}
