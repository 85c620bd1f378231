//! The events filter as hand-written structs, which skip every field that it does not read.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::Outcome;

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    id: Cow<'a, str>,
    user: User,
    #[serde(borrow)]
    geo: Geo<'a>,
    order: Order,
    response: Response,
}

#[derive(Deserialize)]
struct User {
    id: u64,
}

#[derive(Deserialize)]
struct Geo<'a> {
    #[serde(borrow)]
    country: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Order {
    total_cents: u64,
}

#[derive(Deserialize)]
struct Response {
    status: u16,
}

#[derive(Serialize)]
struct Summary<'a> {
    id: &'a str,
    user: u64,
    country: &'a str,
    total_cents: u64,
    ok: bool,
}

/// Replaces the contents of `out` with the result for one event.
pub fn reshape(json: &[u8], out: &mut Vec<u8>) -> Outcome {
    // From a slice, serde_json checks the UTF-8 only of the strings that it keeps.
    let Event { id, user, geo, order, response } = serde_json::from_slice(json)?;
    let summary = Summary {
        id: &id,
        user: user.id,
        country: &geo.country,
        total_cents: order.total_cents,
        ok: response.status < 400,
    };
    out.clear();
    Ok(serde_json::to_writer(out, &summary)?)
}
