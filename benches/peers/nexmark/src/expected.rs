//! The results of each query, computed from the whole input.

use std::collections::{HashMap, HashSet};

use nexmark::event::Bid;
use serde_json::{Value, json};

use crate::input::{CLOSER, Input};
use crate::query::Query;

// In milliseconds. The size is also the gap of sessions.
const SIZE: u64 = 10_000;
const HOP: u64 = 2_000;

pub fn results(query: Query, input: &Input) -> Box<dyn Iterator<Item = Value> + '_> {
    let bids = input.bids.iter();
    let in_closed_windows = || Vec::from_iter(bids.clone().filter(|bid| bid.bidder != CLOSER));
    let rows = match query {
        Query::Q0 => return Box::new(bids.map(|bid| row(bid, bid.price as f64))),
        Query::Q1 => return Box::new(bids.map(|bid| row(bid, (bid.price * 908) as f64 / 1000.0))),
        Query::Q2 => {
            let selected = bids.filter(|bid| bid.auction % 123 == 0);
            selected.map(|bid| json!({"auction": bid.auction, "price": bid.price})).collect()
        }
        Query::Q3 => suggestions(input),
        Query::Q4 => averages(input),
        Query::Q5 => hot_items(&in_closed_windows()),
        Query::Q7 => highest_bids(&in_closed_windows()),
        Query::Q8 => new_users(input),
        Query::Q11 => sessions(&in_closed_windows()),
    };
    Box::new(rows.into_iter())
}

fn row(bid: &Bid, price: f64) -> Value {
    json!({"auction": bid.auction, "bidder": bid.bidder, "price": price, "dateTime": bid.date_time, "extra": bid.extra})
}

fn suggestions(input: &Input) -> Vec<Value> {
    let local = input.people.iter().filter(|person| ["OR", "ID", "CA"].contains(&&*person.state));
    let local: HashMap<_, _> = local.map(|person| (person.id, person)).collect();
    let auctions = input.auctions.iter().filter(|auction| auction.category == 10);
    let pairs = auctions.filter_map(|auction| Some((auction.id, local.get(&auction.seller)?)));
    pairs
        .map(|(id, seller)| json!({"name": seller.name, "city": seller.city, "state": seller.state, "id": id}))
        .collect()
}

fn averages(input: &Input) -> Vec<Value> {
    let auctions: HashMap<_, _> =
        input.auctions.iter().map(|auction| (auction.id, auction)).collect();
    let mut categories = HashMap::<_, HashMap<_, usize>>::new();
    for bid in &input.bids {
        let Some(auction) = auctions.get(&bid.auction) else { continue };
        if (auction.date_time..=auction.expires).contains(&bid.date_time) {
            let highest =
                categories.entry(auction.category).or_default().entry(auction.id).or_default();
            *highest = bid.price.max(*highest);
        }
    }
    let average = |prices: &HashMap<_, usize>| prices.values().sum::<usize>() / prices.len();
    categories.iter().map(|(id, prices)| json!({"id": id, "final": average(prices)})).collect()
}

fn hot_items(bids: &[&Bid]) -> Vec<Value> {
    let mut windows = HashMap::<_, HashMap<_, u64>>::new();
    for bid in bids {
        for hop in 0..SIZE / HOP {
            *windows
                .entry(bid.date_time / HOP - hop)
                .or_default()
                .entry(bid.auction)
                .or_default() += 1;
        }
    }
    let hottest = windows.values().flat_map(|counts| {
        let most = counts.values().max();
        counts.iter().filter(move |(_, count)| Some(*count) == most)
    });
    hottest.map(|(auction, num)| json!({"auction": auction, "num": num})).collect()
}

/// A window's end counts as inside it when bids are matched, but not when its price is found.
fn highest_bids(bids: &[&Bid]) -> Vec<Value> {
    let mut results = Vec::new();
    for window in bids.chunk_by(|one, next| one.date_time / SIZE == next.date_time / SIZE) {
        let highest = window.iter().map(|bid| bid.price).max();
        let start = window[0].date_time / SIZE * SIZE;
        let matches = |bid: &&&Bid| {
            Some(bid.price) == highest && (start..=start + SIZE).contains(&bid.date_time)
        };
        results.extend(bids.iter().filter(matches).map(|bid| row(bid, bid.price as f64)));
    }
    results
}

fn new_users(input: &Input) -> Vec<Value> {
    let sellers: HashSet<_> =
        input.auctions.iter().map(|auction| (auction.seller, auction.date_time / SIZE)).collect();
    let people = input.people.iter();
    people
        .filter(|person| sellers.contains(&(person.id, person.date_time / SIZE)))
        .map(|person| json!({"id": person.id, "name": person.name, "stime": person.date_time / SIZE * SIZE}))
        .collect()
}

fn sessions(bids: &[&Bid]) -> Vec<Value> {
    let mut times = Vec::from_iter(bids.iter().map(|bid| (bid.bidder, bid.date_time)));
    times.sort_unstable();
    let session = |own: &[(usize, u64)]| {
        let ((bidder, first), (_, last)) = (own[0], own[own.len() - 1]);
        json!({"bidder": bidder, "bid_count": own.len(), "starttime": first, "endtime": last + SIZE})
    };
    times.chunk_by(|one, next| one.0 == next.0 && next.1 - one.1 <= SIZE).map(session).collect()
}
