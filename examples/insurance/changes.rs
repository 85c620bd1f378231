//! Random inserts, updates and deletes, the same on every run.

use fastrand::Rng;

/// Past what a double can hold, so that any rounding of an id shows.
const FIRST_POLICY: i64 = (1 << 53) + 1;
const CLAIMS: i64 = 300;
/// Each claim moves among policies that no other claim uses.
const POLICIES_PER_CLAIM: i64 = 3;

pub fn script(random: &mut Rng, count: usize) -> String {
    (0..count).map(|_| statement(random) + ";\n").collect()
}

fn statement(random: &mut Rng) -> String {
    let claim = random.i64(0..CLAIMS);
    let [policy, other] = [(); 2]
        .map(|()| FIRST_POLICY + claim * POLICIES_PER_CLAIM + random.i64(0..POLICIES_PER_CLAIM));
    let money = format!("{}.{:02}", random.i32(-200..5000), random.u8(..100));
    let mut any = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let (status, holder) =
        (any(&["open", "paid", "rejected"]), any(&["Priya", "Zoë \"Z\" O''Neil", "美咲"]));
    let (prefix, state) = (any(&["koa", "Emu", "WOM", "xyz"]), any(&["NSW", "VIC", "QLD", "TAS"]));
    let (latitude, longitude) = (-38.0 + 12.0 * random.f64(), 141.0 + 12.0 * random.f64());
    match random.u8(..20) {
        0..7 => format!(
            "INSERT INTO policies VALUES ({policy}, '{holder}', {money}, date '2026-01-01' + {}) \
             ON CONFLICT (id) DO UPDATE SET premium = excluded.premium",
            random.u16(..365)
        ),
        7 => format!("DELETE FROM policies WHERE id = {policy}"),
        8 => format!(
            "UPDATE policies SET id = {other} WHERE id = {policy} \
             AND NOT EXISTS (SELECT FROM policies WHERE id = {other})"
        ),
        9..14 => format!(
            "INSERT INTO claims VALUES \
             ({claim}, '{prefix}-{claim}', {policy}, 'open', {money}, '{state}', {latitude}, {longitude}) \
             ON CONFLICT (id) DO UPDATE SET amount = excluded.amount, state = excluded.state"
        ),
        14 | 15 => format!("UPDATE claims SET status = '{status}' WHERE id = {claim}"),
        16 | 17 => format!("UPDATE claims SET policy_id = {policy} WHERE id = {claim}"),
        18 => format!("UPDATE claims SET amount = NULL WHERE id = {claim}"),
        _ => format!("DELETE FROM claims WHERE id = {claim}"),
    }
}
