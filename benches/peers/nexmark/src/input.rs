//! The generator's events, as JSON in the shape of Nexmark's own Kafka table.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use kajaq_testcontainers::{Kafka, Scratch};
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Auction, Bid, Event, Person};
use serde_json::{Value, json};

use crate::measure;

/// The bidder, seller and auction of the events that close windows. Other ids start at 1,000.
pub const CLOSER: usize = 1;
const HOUR: u64 = 3_600_000;

/// A topic of one partition, in the order of time.
pub struct Input {
    pub topic: String,
    /// Without the closing events.
    pub count: u32,
    pub people: Vec<Person>,
    pub auctions: Vec<Auction>,
    pub bids: Vec<Bid>,
}

impl Input {
    pub fn write(kafka: &Kafka, kajaq: &Path, count: u32) -> Self {
        let topic = kafka.topic("nexmark", 1);
        let mut input = Self { topic, count, people: vec![], auctions: vec![], bids: vec![] };
        let files = Scratch::new("load");
        let mut lines = BufWriter::new(files.create("events"));
        for event in events(count) {
            writeln!(lines, "{}", to_json(&event)).expect("the file can be written");
            match event {
                Event::Person(person) => input.people.push(person),
                Event::Auction(auction) => input.auctions.push(auction),
                Event::Bid(bid) => input.bids.push(bid),
            }
        }
        lines.flush().expect("the file can be written");
        let config = json!({
            "input": {"file": {"path": files.path().join("events")}},
            "pipeline": {"processors": [{"jq": {"timestamp": "(.bid // .auction // .person).dateTime"}}]},
            "output": {"kafka": {"addresses": kafka.bootstrap(), "topic": input.topic}},
        });
        measure::run(
            Command::new(kajaq).arg("run").arg(files.write("load.yaml", config.to_string())),
        );
        input
    }
}

fn events(count: u32) -> impl Iterator<Item = Event> {
    // Recent, so that retention spares the records, and a whole hour, so that windows are always the same.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970");
    let base_time = (now.as_millis() as u64 / HOUR - 3) * HOUR;
    // The generator's own rate, unless the input would then be too short to fill several windows.
    let rate = (count as usize / 40).min(10_000);
    let mut config =
        NexmarkConfig { base_time, first_rate: rate, next_rate: rate, ..NexmarkConfig::default() };
    // As in Nexmark's own generator, and as q3 expects.
    config.us_states.iter_mut().for_each(|state| state.make_ascii_uppercase());
    // In Streams, only the results of the first closers close a second stage of windows.
    let closers = [1, 2].into_iter().flat_map(move |hours| closers(base_time + hours * HOUR + 1));
    EventGenerator::new(config).take(count as usize).chain(closers)
}

fn closers(date_time: u64) -> [Event; 2] {
    let auction = Auction {
        id: CLOSER + 1,
        item_name: String::new(),
        description: String::new(),
        initial_bid: 0,
        reserve: 0,
        date_time,
        expires: date_time,
        seller: CLOSER,
        category: 0,
        extra: String::new(),
    };
    let [channel, url, extra] = Default::default();
    let bid = Bid { auction: CLOSER, bidder: CLOSER, price: 1, channel, url, date_time, extra };
    [Event::Auction(auction), Event::Bid(bid)]
}

fn to_json(event: &Event) -> Value {
    match event {
        Event::Person(person) => json!({"event_type": 0, "person": {
            "id": person.id, "name": person.name, "emailAddress": person.email_address,
            "creditCard": person.credit_card, "city": person.city, "state": person.state,
            "dateTime": person.date_time, "extra": person.extra,
        }}),
        Event::Auction(auction) => json!({"event_type": 1, "auction": {
            "id": auction.id, "itemName": auction.item_name, "description": auction.description,
            "initialBid": auction.initial_bid, "reserve": auction.reserve, "dateTime": auction.date_time,
            "expires": auction.expires, "seller": auction.seller, "category": auction.category,
            "extra": auction.extra,
        }}),
        Event::Bid(bid) => json!({"event_type": 2, "bid": {
            "auction": bid.auction, "bidder": bid.bidder, "price": bid.price, "channel": bid.channel,
            "url": bid.url, "dateTime": bid.date_time, "extra": bid.extra,
        }}),
    }
}
