//! Random inserts, updates and deletes, the same on every run.

use fastrand::Rng;

/// Past what a double can hold, so that any rounding of an id shows.
const FIRST_POLICY: i64 = (1 << 53) + 1;
const CUSTOMERS: u32 = 150;
const POLICIES: i64 = 400;
const CLAIMS: u32 = 800;

/// So long that PostgreSQL stores it apart, and logs it only when it changes.
const REPORT: &str = "(SELECT string_agg(md5(n::text), ' ') FROM generate_series(1, 300) AS n)";

pub fn script(random: &mut Rng, count: usize) -> String {
    (0..count).map(|_| statement(random) + ";\n").collect()
}

fn statement(random: &mut Rng) -> String {
    let (customer, claim) = (random.u32(..CUSTOMERS), random.u32(..CLAIMS));
    let [policy, other] = [(); 2].map(|()| FIRST_POLICY + random.i64(0..POLICIES));
    let money = format!("{}.{:02}", random.i32(-200..5000), random.u8(..100));
    let mut any = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let (status, name) =
        (any(&["open", "paid", "rejected"]), any(&["Priya", "Zoë \"Z\" O''Neil", "美咲"]));
    let (prefix, state) = (any(&["koa", "Emu", "WOM", "xyz"]), any(&["NSW", "VIC", "QLD", "TAS"]));
    let (latitude, longitude) = (-38.0 + 12.0 * random.f64(), 141.0 + 12.0 * random.f64());
    let report = if claim % 20 == 0 { REPORT } else { "NULL" };
    match random.u8(..40) {
        0..5 => format!(
            "INSERT INTO customers VALUES ({customer}, '{name}') \
             ON CONFLICT (id) DO UPDATE SET name = excluded.name"
        ),
        5 => format!("DELETE FROM customers WHERE id = {customer}"),
        6..14 => format!(
            "INSERT INTO policies VALUES ({policy}, {customer}, {money}, date '2026-01-01' + {}) \
             ON CONFLICT (id) DO UPDATE SET premium = excluded.premium",
            random.u16(..365)
        ),
        14..17 => format!("UPDATE policies SET customer_id = {customer} WHERE id = {policy}"),
        17 => format!("UPDATE policies SET customer_id = NULL WHERE id = {policy}"),
        18 => format!("DELETE FROM policies WHERE id = {policy}"),
        19 => format!(
            "UPDATE policies SET id = {other} WHERE id = {policy} \
             AND NOT EXISTS (SELECT FROM policies WHERE id = {other})"
        ),
        20..30 => format!(
            "INSERT INTO claims VALUES ({claim}, '{prefix}-{claim}', {policy}, 'open', {money}, \
             {report}, '{state}', {latitude}, {longitude}) \
             ON CONFLICT (id) DO UPDATE SET amount = excluded.amount, state = excluded.state"
        ),
        30..33 => format!("UPDATE claims SET status = '{status}' WHERE id = {claim}"),
        33..37 => format!("UPDATE claims SET policy_id = {policy} WHERE id = {claim}"),
        37 => format!("UPDATE claims SET amount = NULL WHERE id = {claim}"),
        _ => format!("DELETE FROM claims WHERE id = {claim}"),
    }
}
