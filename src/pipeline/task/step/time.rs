//! Time's way through the levels of a task, and what it makes due.

use super::flow::Flow;
use crate::pipeline::error::Error;
use crate::pipeline::operator::TimeUse;
use crate::pipeline::task::Task;
use crate::pipeline::task::clock::Time;
use crate::pipeline::task::level::{Instance, Level, Role};
use crate::pipeline::task::shared::store_error;
use crate::pipeline::topology::TimeOrigin;
use crate::state::NEVER;

/// A partition that was caught up this recently, in milliseconds, counts as having no lag.
const CAUGHT_UP_FOR: i64 = 3000;

impl Task {
    /// Returns whether anything is still due. A checkpoint gives the updates that are held back,
    /// and leaves what expires for later, so that it is over soon.
    pub(super) fn advance(
        &mut self,
        is_checkpoint: bool,
        flow: &mut Flow<'_>,
    ) -> Result<bool, Error> {
        let (shared, caught_up) = (flow.shared, self.caught_up);
        let mut time = if self.has_ended { Time::END } else { Time::START };
        let (mut levels, mut is_due) = (&mut self.levels[..], false);
        while let Some((level, rest)) = levels.split_first_mut() {
            let node = &shared.topology.nodes[level.node];
            time = match (&level.clock, &level.role) {
                _ if time == Time::END => time,
                (Some(clock), _) => match clock.time(caught_up, shared.idle_millis()) {
                    own if node.time == TimeOrigin::Input => own,
                    // Until every source before has been heard, some of its own may be missing.
                    own if time == Time::START || own.idle.is_some() && time.idle.is_none() => {
                        Time::START
                    }
                    own => Time { idle: own.idle.min(time.idle), ..own },
                },
                (None, Role::Own(instance))
                    if self.stage > 0 && level.node == shared.topology.stages[self.stage].start =>
                {
                    let all = shared.partitions_of(self.stage - 1);
                    instance.header.sources.time(&all, caught_up, shared.idle_lease())
                }
                _ => time,
            };
            match &mut level.role {
                Role::Send(sender) if node.needs_time => {
                    sender.set_time(time, caught_up.is_none_or(|at| at + CAUGHT_UP_FOR < flow.now));
                }
                Role::Send(_) => {}
                Role::Own(instance) => {
                    let mut pass =
                        Pass { node: level.node, instance, rest: &mut *rest, flow: &mut *flow };
                    // Results that are held back must not be overtaken by the time.
                    if (is_checkpoint || time == Time::END) && !pass.emit_updates()? {
                        return Ok(true);
                    }
                    if node.needs_time {
                        let horizon = pass.horizon(time, caught_up);
                        is_due |= !pass.expire(horizon, is_checkpoint)?;
                        time = pass.time_of_results(time)?;
                    }
                }
            }
            levels = rest;
        }
        Ok(is_due)
    }
}

/// Time passing at one level.
struct Pass<'p, 'a> {
    node: usize,
    instance: &'p mut Instance,
    rest: &'p mut [Level],
    flow: &'p mut Flow<'a>,
}

impl Pass<'_, '_> {
    fn time_use(&self) -> TimeUse {
        self.flow.shared.topology.nodes[self.node].description().time
    }

    /// Returns whether all are given.
    fn emit_updates(&mut self) -> Result<bool, Error> {
        let Self { node, instance, rest, flow } = self;
        while instance.operator.has_updates() {
            if flow.is_full(rest) {
                return Ok(false);
            }
            let called = flow.call(*node, instance, rest, None, |operator, context| {
                operator.emit_update(context)
            })?;
            called.map_err(|fault| flow.fatal(*node, fault))?;
        }
        Ok(true)
    }

    /// Moves the operator's time on, and says up to when entries expire.
    ///
    /// When all is idle, time follows the clock only from one open window to the next. So the last
    /// window appears, and yet a backfill that pauses for a while can go on.
    fn horizon(&mut self, time: Time, caught_up: Option<i64>) -> i64 {
        if time.idle.is_none() {
            self.reach(time.at);
        }
        let reached = self.instance.header.time;
        match (self.time_use(), time.by_clock(caught_up)) {
            (TimeUse::Windows, Some(clock)) => reached.max(clock),
            // Nothing is left to use the memory that this would free.
            (TimeUse::Expiry, _) if time == Time::END => i64::MIN,
            _ => reached,
        }
    }

    fn reach(&mut self, time: i64) {
        let header = &mut self.instance.header;
        header.has_changed |= time > header.time;
        header.time = header.time.max(time);
    }

    /// Returns whether all that is due has expired.
    fn expire(&mut self, horizon: i64, is_checkpoint: bool) -> Result<bool, Error> {
        if is_checkpoint {
            let first = self.instance.store.first_deadline().map_err(store_error)?;
            return Ok(first > horizon || first == NEVER);
        }
        let mut key = Vec::new();
        while let Some(slot) =
            self.instance.store.next_due(horizon, &mut key).map_err(store_error)?
        {
            if self.flow.is_full(self.rest) {
                return Ok(false);
            }
            self.reach(self.instance.store.deadline(slot));
            let Self { node, instance, rest, flow } = self;
            let called = flow.call(*node, instance, rest, None, |operator, context| {
                operator.expire(slot, &key, context)
            })?;
            called.map_err(|fault| flow.fatal(*node, fault))?;
        }
        Ok(true)
    }

    fn time_of_results(&mut self, time: Time) -> Result<Time, Error> {
        let reached = if time.idle.is_some() { time.at } else { self.instance.header.time };
        if self.time_use() != TimeUse::Windows {
            return Ok(match self.instance.operator.has_updates() {
                true => Time::START,
                false => Time { at: reached, ..time },
            });
        }
        let at = match self.instance.store.first_deadline().map_err(store_error)? {
            NEVER => reached,
            first => reached.min(first - 1),
        };
        Ok(Time { at: self.flow.shared.topology.nodes[self.node].config.result_time(at), ..time })
    }
}
