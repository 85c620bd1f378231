//! Which parts of its input a plan looks at, so that the rest need not be on the tape.

use super::{Node, Operation};
use crate::jq::json::Wanted;

/// The places could double with each step of a filter.
const MAX_PLACES: usize = 128;
/// Lets this do without stack checks.
const MAX_HEIGHT: u32 = 48;

impl Node {
    /// What it reads of its input, if `wanted` is read of its results. An operation that is not named
    /// here may read anything, if only for the message of an error.
    pub(crate) fn reads(&self, wanted: &Wanted) -> Wanted {
        use Operation::*;
        let all = |nodes: Vec<&Self>, wanted| {
            let mut parts = nodes.into_iter().map(|node| node.reads(wanted));
            parts.try_fold(Wanted::TYPE, |all, part| bounded(all.and(part)))
        };
        let read = match &self.operation {
            _ if self.height > MAX_HEIGHT => None,
            Identity => Some(wanted.clone()),
            Empty | Boolean(_) | Slot(_) | Break(_) => Some(Wanted::TYPE),
            Fields { keys, .. } => keys
                .iter()
                .try_rfold(wanted.clone(), |inner, key| bounded(inner.in_field(&key.name))),
            Iterate { .. } => Some(wanted.clone().in_each()),
            Pipe(nodes) => Some(nodes[0].reads(&nodes[1].reads(wanted))),
            Comma(_) | Alternative(_) | First(_) | Label(..) => all(self.operands(), wanted),
            // The handler is given the error, and not the input.
            Try(nodes) => Some(nodes[0].reads(wanted)),
            If(nodes) => all(vec![&nodes[1], &nodes[2]], wanted)
                .map(|branches| branches.and(nodes[0].reads(&Wanted::TYPE))),
            Bind(_, nodes) => Some(nodes[0].reads(&Wanted::All).and(nodes[1].reads(wanted))),
            Collect(_) | Object { .. } | Concatenate(_) | Arithmetic(..) | Compare(..) => {
                all(self.operands(), &Wanted::All)
            }
            _ => None,
        };
        read.and_then(bounded).unwrap_or(Wanted::All)
    }
}

fn bounded(wanted: Wanted) -> Option<Wanted> {
    (wanted.size() <= MAX_PLACES).then_some(wanted)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::jq::json::{Document, Layout};
    use crate::jq::{Filter, Output, samples};

    fn filter(random: &mut Rng, depth: u32) -> String {
        const LEAVES: [&str; 10] =
            [".a", ".b", ".c", ".a.b", ".c?", ".[]?", ".[]", ".a[]?.c?", "length", "."];
        const FORMS: [&str; 12] = [
            "(_ | _)",
            "(_ | _ | _)",
            "(_, _)",
            "(_ // _)",
            "first(_)",
            "(try _ catch .)",
            "(if _ then _ else _ end)",
            "(select(_) | _)",
            "(_ as $x | [$x, _])",
            "{a: _}",
            "(_ + _)",
            r#""\(_ == _)""#,
        ];
        if depth == 0 {
            return random.choice(LEAVES).unwrap().into();
        }
        let mut pieces = random.choice(FORMS).unwrap().split('_');
        let first = pieces.next().unwrap().to_owned();
        pieces.fold(first, |text, piece| {
            let depth = random.u32(..depth);
            text + &filter(random, depth) + piece
        })
    }

    #[test]
    fn a_tape_of_the_parts_that_are_read_gives_the_same_results_and_errors() {
        let (mut random, mut shortened) = (Rng::with_seed(1), 0);
        for round in 0..300 {
            let text = filter(&mut random, 2);
            let own = Filter::compile(&text).unwrap();
            let wanted = own.0.root.reads(&Wanted::All);
            let mut layouts = [Layout::of_parts(wanted), Layout::default()];
            // The interpreter reads all of its input.
            let whole = Filter::builder().interpret_only(true).compile(&text).unwrap();
            let space = if round % 4 == 0 { " " } else { "" };
            let texts = [(); 8].map(|()| samples::value(&mut random, space, 0));
            for json in texts.iter().cycle().take(32) {
                let [own, whole] = [&own, &whole].map(|filter| {
                    let mut output = Output::new();
                    let outcome = filter.run(json.as_bytes(), &mut output);
                    (outcome.map_err(|error| error.to_string()), output.as_bytes().to_vec())
                });
                assert_eq!(own, whole, "{text} on {json}");
                let [own, whole] = layouts.each_mut().map(|layout| {
                    let mut document = Document::default();
                    document.scan(json.as_bytes(), 512, layout).unwrap();
                    document.null()
                });
                shortened += usize::from(own < whole);
            }
        }
        assert!(shortened > 1000, "{shortened}");
    }

    #[test]
    fn what_is_not_read_is_still_validated() {
        let (filter, mut output) = (Filter::compile(".a").unwrap(), Output::new());
        let json = |unread| format!(r#"{{"a":1,"b":[{{"c":{unread}}}]}}"#);
        for (good, bad) in [("1", "01"), (r#""x""#, r#""\x""#), ("true", "trux"), ("1", "1]")] {
            (0..20).for_each(|_| filter.run(json(good).as_bytes(), &mut output).unwrap());
            assert!(filter.run(json(bad).as_bytes(), &mut output).is_err(), "{bad}");
        }
    }

    #[test]
    fn places_that_multiply_are_taken_for_all_of_the_input() {
        let filter = Filter::compile(&["(.a, .b)"; 20].join(" | ")).unwrap();
        assert!(filter.0.root.reads(&Wanted::All).size() <= MAX_PLACES);
    }
}
