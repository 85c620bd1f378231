//! Few statements that have the effect of writing rows one by one.

use std::collections::hash_map::Entry;

use super::rows::Row;

pub(super) struct Step<'a> {
    pub(super) statement: &'a str,
    pub(super) rows: Vec<&'a [u8]>,
}

/// A row replaces the last one of its key if both have the same statement. Otherwise it goes into a
/// later step. It may overtake rows of other keys, where the text shows that the keys differ.
pub(super) fn plan<'a>(rows: &[Row<'a>]) -> Vec<Step<'a>> {
    let can_reorder = rows.iter().all(|row| !row.key.is_empty() && row.is_key_canonical);
    let mut steps: Vec<Step<'a>> = Vec::new();
    // By key, the step and the place of its last row.
    let mut places = foldhash::HashMap::<&[u8], (usize, usize)>::default();
    for row in rows {
        let place = (!row.key.is_empty()).then(|| places.entry(row.key));
        let mut first = if can_reorder { 0 } else { steps.len().saturating_sub(1) };
        if let Some(Entry::Occupied(place)) = &place {
            let (step, index) = *place.get();
            // If the step has the key in another spelling too, the server refuses it, and it is halved.
            if steps[step].statement == row.statement && (can_reorder || step + 1 == steps.len()) {
                steps[step].rows[index] = row.data;
                continue;
            }
            first = first.max(step + 1);
        }
        let found = steps[first..].iter().position(|step| step.statement == row.statement);
        let step = found.map_or(steps.len(), |index| first + index);
        if step == steps.len() {
            steps.push(Step { statement: row.statement, rows: Vec::new() });
        }
        if let Some(place) = place {
            place.insert_entry((step, steps[step].rows.len()));
        }
        steps[step].rows.push(row.data);
    }
    steps
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// Keys are equal in any case. A row's data is its key and a value. `keep` leaves a value alone.
    fn apply<'a>(table: &mut BTreeMap<u8, &'a [u8]>, statement: &str, data: &'a [u8]) {
        let key = data[0].to_ascii_lowercase();
        match statement {
            "set" => _ = table.insert(key, data),
            "keep" => _ = table.entry(key).or_insert(b"default"),
            _ => _ = table.remove(&key),
        }
    }

    /// As the writer does, this halves rows for which a step would set one key twice.
    fn write<'a>(table: &mut BTreeMap<u8, &'a [u8]>, rows: &[Row<'a>]) -> usize {
        let steps = plan(rows);
        let has_repeat = |Step { statement, rows }: &Step<'_>| {
            let is_same = |one: &[u8], at: usize| one[0].eq_ignore_ascii_case(&rows[at][0]);
            *statement == "set"
                && (0..rows.len()).any(|at| rows[..at].iter().any(|it| is_same(it, at)))
        };
        if steps.iter().any(has_repeat) {
            let (front, back) = rows.split_at(rows.len() / 2);
            return 1 + write(table, front) + write(table, back);
        }
        for Step { statement, rows } in steps {
            rows.iter().for_each(|data| apply(table, statement, data));
        }
        0
    }

    #[test]
    fn steps_have_the_effect_of_their_rows_in_order() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let keys: &[u8] = if seed % 2 == 0 { b"abcd" } else { b"abAB" };
            let data = Vec::from_iter((0..30).map(|n| [keys[random.usize(..4)], n]));
            let rows = Vec::from_iter(data.iter().map(|data| Row {
                statement: ["set", "set", "keep", "delete"][random.usize(..4)],
                data,
                key: &data[..1],
                is_key_canonical: data[0].is_ascii_lowercase(),
            }));
            let (mut expected, mut table) = (BTreeMap::new(), BTreeMap::new());
            rows.iter().for_each(|row| apply(&mut expected, row.statement, row.data));
            let refusals = write(&mut table, &rows);
            assert!(refusals == 0 || seed % 2 == 1, "seed {seed}");
            assert_eq!(table, expected, "seed {seed}");
        }
    }
}
