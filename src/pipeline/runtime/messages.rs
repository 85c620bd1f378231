//! What inputs and workers tell the driver.
//!
//! The channel needs no bound of its own: the memory limit bounds input, and the schedule results.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;

use crate::client::TopicPartition;
use crate::client::consumer::{Event, Run};
use crate::pipeline::error::Error;
use crate::pipeline::input::join::Joined;
use crate::pipeline::input::kafka::Target;
use crate::pipeline::input::lines::Lines;
use crate::pipeline::schedule::Ticket;
use crate::pipeline::worker::{Piece, Processed};

pub(crate) enum Message {
    Input(usize, News),
    /// The results of the front of a piece, and the rest of it.
    Processed(Box<Processed>, Vec<Piece>),
    Panicked(Error),
    /// The front of a piece is delivered, while the rest is stuck.
    Advanced(Ticket),
}

pub(crate) enum News {
    Kafka(Event),
    Joined(Run, Arc<Joined>),
    Lines(Lines),
    AskingForEnds,
    Ends(HashMap<TopicPartition, i64>),
    Targets(Vec<Target>),
    /// The input has nothing more that the pipeline must wait for.
    Ended,
    Failed(Error),
}

/// One input's line to the driver.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub(super) input: usize,
    pub(super) messages: UnboundedSender<Message>,
}

impl Reporter {
    pub(crate) fn report(&self, news: News) {
        // With the driver gone, nobody needs to know.
        let _ = self.messages.send(Message::Input(self.input, news));
    }
}
