//! Joins on the state store: of two tables, or of two streams within a time.
//!
//! Both topics are repartitioned by what they are matched on. Two streams then need one operator,
//! and two tables up to three:
//!
//! ```text
//! rows: where each row is now ─► tables: matching ─► order: the newest result of each left row
//! ```
//!
//! A side needs `rows` if its rows can move from one match to another. If left rows can, the results
//! of one row come from several partitions, and `order` drops those that have been overtaken.

mod change;
mod config;
mod order;
mod rows;
mod sides;
mod streams;
mod tables;

use std::sync::Arc;

pub(crate) use self::config::{Keys, SideConfig};
use self::sides::Sides;
use super::{
    Description, Grouping, Operator, OperatorConfig, Processors, RecordLimit, Results, Row,
    Signature, Step, TimeUse,
};
use crate::pipeline::config::Site;
use crate::pipeline::processor::KeepDeletes;
use crate::table::{JoinKind, Side};

struct Join {
    name: String,
    site: Site,
    kind: JoinKind,
    /// The left, and then the right.
    sides: [SideConfig; 2],
    /// Set for two streams.
    window: Option<Window>,
}

/// In milliseconds.
#[derive(Clone, Copy)]
struct Window {
    within: i64,
    grace: i64,
}

impl Window {
    fn is_late(self, row: &Row<'_>) -> bool {
        row.time > row.timestamp.saturating_add(self.grace)
    }
}

#[derive(Clone, Copy)]
enum Role {
    Rows,
    Tables,
    Order,
    Streams(Window),
}

/// One of a join's operators.
struct Part {
    join: Arc<Join>,
    role: Role,
    description: Description,
}

impl Join {
    fn side(&self, side: Side) -> &SideConfig {
        &self.sides[side as usize]
    }

    /// Whether the rows of `topic` pass a `rows` operator.
    fn tracks(&self, topic: &str) -> bool {
        let needs_it = |side: &SideConfig| side.can_move() || side.is_unwrapped();
        self.window.is_none() && self.sides.iter().any(|side| side.topic == topic && needs_it(side))
    }

    fn needs_order(&self) -> bool {
        self.side(Side::Left).can_move()
    }

    fn into_steps(self) -> Vec<Step> {
        let (join, signature) = (Arc::new(self), Signature::default());
        let signature = join.sign(signature.with("the kind of processor", "join"));
        let part = |role, suffix: &str, topic: Option<&String>, results| {
            let description = Description {
                name: format!("{}{suffix}", join.name),
                site: join.site.clone(),
                grouping: Grouping::Other,
                topic: topic.cloned(),
                signature: signature.clone(),
                time: if join.window.is_some() { TimeUse::Windows } else { TimeUse::None },
                results,
                carries_records: false,
            };
            Step::Keyed(Arc::new(Part { join: join.clone(), role, description }))
        };
        if let Some(window) = join.window {
            return vec![part(Role::Streams(window), "", None, Results::Pairs)];
        }
        let [left, right] = &join.sides;
        let mut steps = Vec::new();
        if join.tracks(&left.topic) {
            steps.push(part(Role::Rows, "-left", Some(&left.topic), Results::Rows));
        }
        if join.tracks(&right.topic) && right.topic != left.topic {
            steps.push(part(Role::Rows, "-right", Some(&right.topic), Results::Rows));
        }
        if join.needs_order() {
            steps.push(part(Role::Tables, "", None, Results::Rows));
            steps.push(part(Role::Order, "-results", None, Results::Updates));
        } else {
            steps.push(part(Role::Tables, "", None, Results::Updates));
        }
        steps.push(Step::Stateless(Arc::new(KeepDeletes { sets_key: left.sets_key() })));
        steps
    }

    fn sign(&self, mut signature: Signature) -> Signature {
        for (name, side) in ["left", "right"].into_iter().zip(&self.sides) {
            let matched = format!("{} {}", side.by_text.as_deref().unwrap_or(""), side.sets_key());
            signature = signature
                .with(&format!("`{name}.topic`"), &side.topic)
                .with(&format!("`{name}.by`, or how its key is set,"), &matched)
                .with(
                    &format!("whether `{name}` has unwrap_cdc"),
                    &side.is_unwrapped().to_string(),
                );
        }
        let window = self.window.map(|it| format!("{} {}", it.within, it.grace));
        signature
            .with("`type`", if self.kind == JoinKind::Left { "left" } else { "inner" })
            .with("`key_format`", &self.matches_text().to_string())
            .with("`within` or `grace`", &window.unwrap_or_default())
    }

    /// As in a lookup, a key that is read as a string is matched by any value with that text.
    fn matches_text(&self) -> bool {
        self.sides.iter().any(SideConfig::is_matched_on_text)
    }
}

impl OperatorConfig for Part {
    fn description(&self) -> &Description {
        &self.description
    }

    fn chain(self: Arc<Self>, before: Processors, limit: &RecordLimit) -> Processors {
        vec![Arc::new(Sides { join: self.join.clone(), after: before, limit: limit.clone() })]
    }

    fn instantiate(self: Arc<Self>) -> Box<dyn Operator> {
        let join = &self.join;
        match self.role {
            Role::Rows => Box::new(rows::Rows::new(join)),
            Role::Tables => Box::new(tables::Tables::new(join)),
            Role::Order => Box::new(order::Order::new(join.side(Side::Left).sets_key())),
            Role::Streams(window) => Box::new(streams::Streams::new(join.kind, window)),
        }
    }

    fn is_late(&self, row: &Row<'_>) -> bool {
        self.join.window.is_some_and(|window| window.is_late(row))
    }

    // It allows for a later processor that takes the earlier timestamp of a pair.
    fn result_time(&self, time: i64) -> i64 {
        self.join.window.map_or(time, |it| time.saturating_sub(it.within + it.grace))
    }
}
