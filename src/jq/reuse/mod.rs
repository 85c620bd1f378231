//! Handing tapes from filter to filter, so that a record is scanned once however many read it.
//!
//! Processors pass each other plain JSON. A thread knows the tape of the last text that it has
//! scanned, by its content, and that of the last result that it has handed on, by its address.

#[cfg(test)]
mod tests;

use std::cell::RefCell;

use super::json::outline::Outline;
use super::json::{Document, Draft, Layout, Sink};
use super::limits::refund_on_error;
use super::plan::{LastStep, Machine, Written};
use super::value::{Shared, Value};
use super::{Filter, Input, Limits, Output, RunError, View};

thread_local! {
    static RECENT: RefCell<Recent> = RefCell::new(Recent {
        scanned: Shared::new(),
        is_scanned: false,
        handed_on: None,
        written: Vec::new(),
        outline: Outline::default(),
    });
}

struct Recent {
    scanned: Shared<Document>,
    /// False unless that is all of a valid text.
    is_scanned: bool,
    handed_on: Option<Scanned>,
    /// For results. One for each stage of a chain is in use at a time.
    written: Vec<Shared<Document>>,
    outline: Outline,
}

/// An array or object on a tape. The next filter that is given its [`json`](Self::json) needs no scan.
#[derive(Clone)]
pub(crate) struct Scanned {
    document: Shared<Document>,
    at: u32,
}

impl Scanned {
    #[inline]
    pub(crate) fn json(&self) -> &[u8] {
        self.document.bytes(self.at)
    }

    pub(crate) fn view(&self) -> View<'_> {
        View::new(&self.document, self.at)
    }

    /// The array or object at `start` of `json`, whose writer has kept `outline`.
    #[inline]
    pub(crate) fn outlined(json: &[u8], start: usize, outline: &mut Outline) -> Option<Self> {
        RECENT.with_borrow_mut(|recent| {
            recent.handed_on = None;
            let document = spare(&mut recent.written);
            let json = Some(json).filter(|json| json.len() <= Outline::LONGEST)?;
            let at = outline.fill(document.reuse(), json, start)?;
            let document = document.clone();
            Some(recent.hand_on(Self { document, at }))
        })
    }

    /// The last result that was handed on, if `json` is a copy of it.
    pub(crate) fn recall(json: &[u8]) -> Option<Self> {
        let is_wanted =
            |it: &&Self| it.document.nesting <= Limits::default().depth && it.json() == json;
        RECENT.with_borrow(|recent| recent.handed_on.as_ref().filter(is_wanted).cloned())
    }
}

/// A document that nothing else reads.
#[inline]
fn spare(documents: &mut Vec<Shared<Document>>) -> &mut Shared<Document> {
    let position = documents.iter().position(Shared::is_unique).unwrap_or_else(|| {
        documents.push(Shared::new());
        documents.len() - 1
    });
    let document = &mut documents[position];
    if document.allocated_bytes() > 32 * Outline::LONGEST {
        *document = Shared::new();
    }
    document
}

impl Recent {
    #[inline(always)]
    fn hand_on(&mut self, result: Scanned) -> Scanned {
        self.handed_on = Some(result.clone());
        result
    }

    /// The tape of `json`, which may be any value.
    #[inline(always)]
    fn read(
        &mut self,
        json: &[u8],
        limits: &Limits,
        layout: &mut Layout,
    ) -> Result<Scanned, RunError> {
        if let Some(known) = &self.handed_on
            && std::ptr::eq(known.json(), json)
            && known.document.nesting <= limits.depth
        {
            return Ok(known.clone());
        }
        if !self.is_scanned || self.scanned.nesting > limits.depth || self.scanned.source() != json
        {
            (self.is_scanned, self.handed_on) = (false, None);
            let outcome = self.scanned.reuse().scan(json, limits.depth, layout);
            outcome.map_err(|error| RunError::input(error, json, None, limits))?;
            self.is_scanned = layout.is_whole();
        }
        Ok(Scanned { document: self.scanned.clone(), at: 0 })
    }

    /// The array or object that `step` constructs. `Err` says whether to try it as plain text.
    #[inline]
    fn construct(
        &mut self,
        machine: &Machine,
        step: LastStep<'_>,
        source: &Document,
        limits: &Limits,
    ) -> Result<Option<Scanned>, bool> {
        self.handed_on = None;
        let document = spare(&mut self.written);
        let mut draft = Draft::new(document.reuse(), &mut self.outline, source, limits.size);
        match machine.write_result(step, source, 0, &mut draft) {
            Some(Written::Nothing) => return Ok(None),
            Some(_) => draft.has_room(),
            None => return Err(draft.is_abandoned()),
        };
        draft.finish();
        let result = Scanned { document: document.clone(), at: 0 };
        Ok(Some(self.hand_on(result)))
    }
}

impl Filter {
    /// As [`Self::run_with`], but an input whose tape the thread knows is not scanned again. That is
    /// for one of several filters that read the same input.
    #[inline]
    pub(crate) fn run_reusing(
        &self,
        input: Input<'_>,
        variables: &[Input<'_>],
        output: &mut Output,
    ) -> Result<(), RunError> {
        self.run_scanned(input, variables, true, output, |_, machine, step, input, output| {
            self.0.write_step(machine, step, &input.document, output)
        })
    }

    /// The same for a filter whose result takes the place of its input. A single array or object may be
    /// returned instead of being added to `output`: one that the input has, and a new one too if it
    /// `is_read_again`.
    #[inline]
    pub(crate) fn run_handing_on(
        &self,
        input: Input<'_>,
        variables: &[Input<'_>],
        is_read_again: bool,
        output: &mut Output,
    ) -> Result<Option<Scanned>, RunError> {
        let limits = &self.0.limits;
        self.run_scanned(input, variables, false, output, |recent, machine, step, input, output| {
            let document = &input.document;
            match step.place() {
                _ if limits.results == 0 => {}
                Some(at)
                    if document.is_printed_container(at)
                        && document.bytes(at).len() <= limits.size =>
                {
                    return Some(Some(recent.hand_on(Scanned { document: document.clone(), at })));
                }
                None if is_read_again && step.constructs() => {
                    match refund_on_error(|| recent.construct(machine, step, document, limits)) {
                        Err(true) => {}
                        outcome => return outcome.ok(),
                    }
                }
                _ => {}
            }
            self.0.write_step(machine, step, document, output).map(|()| None)
        })
    }

    /// `finish` is given the last step of the fast path, and may leave the run to the general rules.
    /// Unless the input `is_shared`, its tape has only what this filter reads.
    #[inline(always)]
    fn run_scanned<T: Default>(
        &self,
        input: Input<'_>,
        variables: &[Input<'_>],
        is_shared: bool,
        output: &mut Output,
        finish: impl FnOnce(&mut Recent, &Machine, LastStep<'_>, &Scanned, &mut Output) -> Option<T>,
    ) -> Result<T, RunError> {
        let json = match input {
            // A string has no parts to share, and is unescaped before the limits apply.
            Input::Json(json)
                if self.reads_input()
                    && json.len() <= Outline::LONGEST
                    && !json.trim_ascii_start().starts_with(b"\"") =>
            {
                json
            }
            _ => return self.run_with(input, variables, output).map(|()| T::default()),
        };
        let program = &*self.0;
        self.with_machine(|machine, layouts| {
            let layout = if is_shared { &mut layouts.shared } else { &mut layouts.own };
            RECENT.with_borrow_mut(|recent| {
                let input = recent.read(json, &program.limits, layout)?;
                program.guarded(machine, variables, output, |output| {
                    let step = machine.last_step(&program.root, &input.document, input.at);
                    match step.and_then(|step| finish(recent, machine, step, &input, output)) {
                        Some(outcome) => Ok(outcome),
                        None => {
                            let input = Value::on_tape(&input.document, input.at);
                            program.run_generally(machine, input, output).map(|()| T::default())
                        }
                    }
                })
            })
        })
    }
}
