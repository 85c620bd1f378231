//! The events workload: a shop's checkouts of about 2 kB, of which the filter reads five fields.

use std::iter::repeat_with;

use fastrand::Rng;

/// The first and the last field of an event are among those that it reads.
pub const FILTER: &str = "{id, user: .user.id, country: .geo.country, \
                          total_cents: .order.total_cents, ok: (.response.status < 400)}";

const WORDS: [&str; 16] = [
    "oak", "linen", "travel", "compact", "kettle", "lamp", "blue", "winter", "crème", "desk",
    "wireless", "garden", "steel", "blanket", "classic", "mug",
];
const PLACES: [(&str, &str); 6] = [
    ("BR", "São Paulo"),
    ("DE", "Leipzig"),
    ("IN", "Pune"),
    ("JP", "札幌"),
    ("NL", "Utrecht"),
    ("US", "Portland"),
];
const AGENTS: [&str; 3] = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/138.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
];
const STATUSES: [u16; 8] = [200, 200, 200, 200, 201, 302, 402, 503];

/// Compact JSON documents, the same on every call.
pub fn generate(count: usize) -> Vec<String> {
    let mut random = Rng::with_seed(1);
    (0..count).map(|number| event(number, &mut random)).collect()
}

fn event(number: usize, random: &mut Rng) -> String {
    let fields = [
        ("id", format!(r#""{:032x}""#, random.u128(..))),
        ("type", r#""checkout.completed""#.to_owned()),
        ("time", (1_750_000_000_000 + 7 * number).to_string()),
        ("user", user(random)),
        ("request", request(random)),
        ("geo", geo(random)),
        ("experiments", list(2, 5, random, experiment)),
        ("order", order(random)),
        ("spans", list(2, 4, random, span)),
        ("response", response(random)),
    ];
    format!("{{{}}}", fields.map(|(name, value)| format!(r#""{name}":{value}"#)).join(","))
}

fn user(random: &mut Rng) -> String {
    let (id, name) = (random.u32(1..50_000_000), pick(&WORDS, random));
    let segments = list(1, 5, random, |random| format!(r#""{}""#, pick(&WORDS, random)));
    format!(
        r#"{{"id":{id},"email":"{name}{id}@example.com","verified":{},"referrer":null,"segments":{segments}}}"#,
        random.bool(),
    )
}

fn request(random: &mut Rng) -> String {
    let headers = format!(
        r#"{{"user-agent":"{}","accept":"application/json, text/plain, */*","accept-encoding":"gzip, br","if-none-match":"\"{:016x}\"","cookie":"session={:032x}; consent=all"}}"#,
        pick(&AGENTS, random),
        random.u64(..),
        random.u128(..),
    );
    format!(
        r#"{{"method":"POST","url":"https://shop.example.com/carts/{}/checkout?campaign={}","headers":{headers}}}"#,
        random.u32(..),
        pick(&WORDS, random),
    )
}

fn geo(random: &mut Rng) -> String {
    let (country, city) = pick(&PLACES, random);
    format!(
        r#"{{"ip":"203.0.113.{}","city":"{city}","country":"{country}","position":[{:.5},{:.5}]}}"#,
        random.u8(..),
        random.f64() * 360.0 - 180.0,
        random.f64() * 180.0 - 90.0,
    )
}

fn experiment(random: &mut Rng) -> String {
    format!(r#"{{"name":"{}","variant":{}}}"#, words(2, random), random.u8(..4))
}

fn order(random: &mut Rng) -> String {
    let items = list(2, 7, random, item);
    format!(r#"{{"currency":"EUR","items":{items},"total_cents":{}}}"#, random.u32(500..200_000))
}

fn item(random: &mut Rng) -> String {
    format!(
        r#"{{"sku":"SKU-{:08}","title":"{}","quantity":{},"price_cents":{},"discount":0.{:02},"gift":{},"warehouse":{{"id":{},"aisle":"{}"}}}}"#,
        random.u32(..100_000_000),
        words(5, random),
        random.u8(1..5),
        random.u32(100..20_000),
        random.u8(..40),
        random.bool(),
        random.u8(..),
        random.uppercase(),
    )
}

fn span(random: &mut Rng) -> String {
    format!(
        r#"{{"id":"{:016x}","service":"{}","duration_ms":{:.3},"error":null}}"#,
        random.u64(..),
        pick(&["cart", "payments", "stock", "tax"], random),
        random.f64() * 200.0,
    )
}

fn response(random: &mut Rng) -> String {
    format!(r#"{{"bytes":{},"status":{}}}"#, random.u16(200..), pick(&STATUSES, random))
}

fn list(least: usize, most: usize, random: &mut Rng, item: fn(&mut Rng) -> String) -> String {
    let count = random.usize(least..=most);
    format!("[{}]", Vec::from_iter(repeat_with(|| item(random)).take(count)).join(","))
}

fn words(count: usize, random: &mut Rng) -> String {
    Vec::from_iter(repeat_with(|| pick(&WORDS, random)).take(count)).join(" ")
}

fn pick<T: Copy>(choices: &[T], random: &mut Rng) -> T {
    choices[random.usize(..choices.len())]
}
