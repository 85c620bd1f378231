//! Making the requests that the records of a unit wait for.

use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::{Event, Runtime};
use crate::pipeline::processor::http::QueuedRequest;
use crate::pipeline::worker::{Processed, WorkUnit};

impl Runtime {
    /// The unit counts as being at a worker until all of its requests are under way. So a busy
    /// service holds back further units, and answers cannot pile up.
    pub(super) fn make_requests(
        &mut self,
        front: Box<Processed>,
        unit: WorkUnit,
        requests: Vec<QueuedRequest>,
    ) {
        let (turn, (sender, receiver)) = (self.request_turn.clone(), oneshot::channel());
        self.waits.spawn(async move {
            let (_turn, mut running) = (turn.lock().await, JoinSet::new());
            for QueuedRequest { in_flight, make } in requests {
                let permit = in_flight.acquire_owned().await;
                running.spawn(async move {
                    make.await;
                    drop(permit);
                });
            }
            let _ = sender.send(running);
            let results = (!front.range.offsets.is_empty()).then_some(front);
            Event::Processed { results, rest: Vec::new() }
        });
        self.waits.spawn(async move {
            if let Ok(running) = receiver.await {
                running.join_all().await;
            }
            Event::Resumed(unit)
        });
    }
}
