//! Seeded order events of any size.

use fastrand::Rng;

const WORDS: [&str; 8] = ["red", "Wool", "gift", "café", "north", "sale", "XL", "two-pack"];

fn item(random: &mut Rng) -> String {
    let mut word = || WORDS[random.usize(..WORDS.len())];
    let (name, tag) = (format!("{} {}", word(), word()), word());
    let (sku, quantity, cents) = (random.u32(100..999), random.u32(1..5), random.u32(100..9999));
    let price = f64::from(cents) / 100.0;
    format!(
        r#"{{"sku":"A{sku}","name":"{name}","qty":{quantity},"price":{price},"tags":["{tag}"]}}"#
    )
}

/// An order of about `bytes`, or of one item if that is more.
pub fn order(random: &mut Rng, bytes: usize) -> String {
    let (id, user, time) =
        (random.u32(..1_000_000), random.u32(..1000), random.u32(1_700_000_000..1_800_000_000));
    let kind = ["paid", "sent", "void"][random.usize(..3)];
    let mut order = format!(
        r#"{{"id":{id},"type":"{kind}","ts":{time},"user":{{"email":"u{user}@example.org","card":"4111{time}","vip":null}},"items":[{}"#,
        item(random)
    );
    while order.len() + 40 < bytes {
        order += &format!(",{}", item(random));
    }
    order + "]}"
}

/// A change event in Debezium's shape.
pub fn change(random: &mut Rng, bytes: usize) -> String {
    let row = order(random, bytes - 50);
    format!(
        r#"{{"before":null,"after":{row},"op":"{}","source":{{"table":"orders"}}}}"#,
        ["c", "u"][random.usize(..2)]
    )
}

/// An order as a string inside another record.
pub fn envelope(random: &mut Rng, bytes: usize) -> String {
    format!(r#"{{"payload":{}}}"#, serde_json::to_string(&order(random, bytes * 5 / 6)).unwrap())
}

pub fn wide_object(keys: usize) -> String {
    let members: Vec<_> =
        (0..keys).map(|key| format!(r#""field_{}":{key}"#, key * 7919 % 1_000_003)).collect();
    format!("{{{}}}", members.join(","))
}
