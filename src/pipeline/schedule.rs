//! Which piece of work goes to a worker next, and which results to the output. No I/O, no clock.
//!
//! Workers never wait, so memory is bounded here instead: while the results that the output has
//! not taken fill the window, no more work is handed out. The one exception is a piece that those
//! results are waiting for, which keeps a full window from becoming a deadlock.

use std::collections::{BTreeMap, VecDeque};

use super::progress::{Progress, Span};

/// One unbroken stretch of reading one partition. An id is never used again, so whatever arrives
/// for a lane that has been cancelled is recognised, and dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LaneId(pub(crate) u64);

/// The offsets that a piece of work, or its results, stand for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(crate) lane: LaneId,
    pub(crate) span: Span,
}

pub(crate) trait Work {
    fn ticket(&self) -> &Ticket;

    /// The bytes that it takes of the window.
    fn weight(&self) -> usize {
        0
    }
}

pub(crate) struct Lane<About, Results> {
    pub(crate) about: About,
    pub(crate) progress: Progress<Results>,
    /// Releases no more results.
    frozen: bool,
    /// Results that are released, and neither delivered nor failed yet.
    outstanding: usize,
}

impl<About, Results> Lane<About, Results> {
    /// Whether the finished prefix has got as far as it will without new input.
    pub(crate) fn is_drained(&self) -> bool {
        self.outstanding == 0
            && (self.frozen || self.progress.released() == self.progress.admitted())
    }
}

pub(crate) struct Schedule<About, Piece, Results> {
    lanes: BTreeMap<LaneId, Lane<About, Results>>,
    waiting: VecDeque<Piece>,
    /// Released results, in order within each lane.
    ready: VecDeque<Results>,
    at_workers: usize,
    most_at_workers: usize,
    /// The weight of the results that are ready or wait for their turn.
    held: usize,
    window: usize,
}

impl<About, Piece: Work, Results: Work> Schedule<About, Piece, Results> {
    pub(crate) fn new(most_at_workers: usize, window: usize) -> Self {
        Self {
            lanes: BTreeMap::new(),
            waiting: VecDeque::new(),
            ready: VecDeque::new(),
            at_workers: 0,
            most_at_workers,
            held: 0,
            window,
        }
    }

    pub(crate) fn open(&mut self, id: LaneId, about: About, progress: Progress<Results>) {
        self.lanes.insert(id, Lane { about, progress, frozen: false, outstanding: 0 });
    }

    pub(crate) fn lane(&mut self, id: LaneId) -> Option<&mut Lane<About, Results>> {
        self.lanes.get_mut(&id)
    }

    pub(crate) fn lanes(&self) -> impl Iterator<Item = (LaneId, &Lane<About, Results>)> {
        self.lanes.iter().map(|(id, lane)| (*id, lane))
    }

    pub(crate) fn lanes_mut(&mut self) -> impl Iterator<Item = &mut Lane<About, Results>> {
        self.lanes.values_mut()
    }

    /// Queues a piece that starts where the lane's last one ended.
    pub(crate) fn admit(&mut self, piece: Piece) {
        if let Some(lane) = self.lanes.get_mut(&piece.ticket().lane).filter(|lane| !lane.frozen) {
            lane.progress.admit(piece.ticket().span.end);
            self.waiting.push_back(piece);
        }
    }

    /// A piece for the workers. Each must be answered by one call of [`Self::processed`].
    pub(crate) fn next_piece(&mut self) -> Option<Piece> {
        if self.at_workers >= self.most_at_workers {
            return None;
        }
        let is_awaited = |piece: &Piece| {
            let Ticket { lane, span } = piece.ticket();
            self.lanes.get(lane).is_some_and(|lane| lane.progress.released() == span.start)
        };
        let index = match self.held < self.window {
            true => 0,
            false if self.ready.is_empty() => self.waiting.iter().position(is_awaited)?,
            false => return None,
        };
        let piece = self.waiting.remove(index)?;
        self.at_workers += 1;
        Some(piece)
    }

    /// Takes the results of the front of a piece, and the rest of it as new pieces.
    pub(crate) fn processed(&mut self, results: Results, rest: Vec<Piece>) {
        self.at_workers -= 1;
        let Ticket { lane, span } = results.ticket().clone();
        let Some(lane) = self.lanes.get_mut(&lane).filter(|lane| !lane.frozen) else { return };
        self.held += results.weight();
        lane.progress.process(span, results);
        while let Some(results) = lane.progress.release() {
            lane.outstanding += 1;
            self.ready.push_back(results);
        }
        rest.into_iter().rev().for_each(|piece| self.waiting.push_front(piece));
    }

    /// Results for the output. Each must be answered by one call of [`Self::settled`].
    pub(crate) fn next_results(&mut self) -> Option<Results> {
        self.ready.pop_front().inspect(|results| self.held -= results.weight())
    }

    /// Notes that the output is through with some results, of which `finished` were delivered.
    pub(crate) fn settled(&mut self, finished: Ticket) {
        if let Some(lane) = self.lanes.get_mut(&finished.lane) {
            lane.outstanding -= 1;
            lane.progress.finish(finished.span);
        }
    }

    /// Drops all of these lanes that is not released yet. What is released is a prefix, so once
    /// that is delivered and committed, the next owner repeats nothing.
    pub(crate) fn freeze(&mut self, chosen: impl Fn(LaneId, &About) -> bool) {
        for (_, lane) in self.lanes.iter_mut().filter(|(id, lane)| chosen(**id, &lane.about)) {
            lane.frozen = true;
            self.held -=
                lane.progress.take_processed().map(|results| results.weight()).sum::<usize>();
        }
        self.waiting
            .retain(|piece| self.lanes.get(&piece.ticket().lane).is_some_and(|lane| !lane.frozen));
    }

    /// Freezes these lanes, and also drops the results that the output has not taken yet.
    pub(crate) fn abandon(&mut self, chosen: impl Fn(LaneId, &About) -> bool) {
        self.freeze(&chosen);
        self.ready.retain(|results| {
            let id = results.ticket().lane;
            let Some(lane) = self.lanes.get_mut(&id).filter(|lane| chosen(id, &lane.about)) else {
                return true;
            };
            lane.outstanding -= 1;
            self.held -= results.weight();
            false
        });
    }

    /// Abandons and forgets these lanes.
    pub(crate) fn cancel(&mut self, chosen: impl Fn(LaneId, &About) -> bool) {
        self.abandon(&chosen);
        self.lanes.retain(|id, lane| !chosen(*id, &lane.about));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Work for Ticket {
        fn ticket(&self) -> &Ticket {
            self
        }

        fn weight(&self) -> usize {
            1
        }
    }

    type Tickets = Schedule<(), Ticket, Ticket>;

    fn schedule(lanes: u64, pieces: i64, workers: usize, window: usize) -> Tickets {
        let mut schedule = Schedule::new(workers, window);
        (0..lanes).for_each(|lane| schedule.open(LaneId(lane), (), Progress::new(0, Some(0))));
        for (piece, lane) in (0..pieces).flat_map(|piece| (0..lanes).map(move |lane| (piece, lane)))
        {
            schedule.admit(Ticket { lane: LaneId(lane), span: piece * 10..piece * 10 + 10 });
        }
        schedule
    }

    #[test]
    fn a_slow_piece_holds_up_neither_later_pieces_nor_other_lanes() {
        let mut schedule = schedule(2, 3, 2, 100);
        let slow = schedule.next_piece().unwrap();
        while let Some(piece) = schedule.next_piece() {
            schedule.processed(piece, Vec::new());
        }
        let written = |schedule: &mut Tickets| -> Vec<_> {
            std::iter::from_fn(|| schedule.next_results())
                .map(|t| (t.lane.0, t.span.start))
                .collect()
        };
        assert_eq!(written(&mut schedule), [(1, 0), (1, 10), (1, 20)]);
        schedule.processed(slow, Vec::new());
        assert_eq!(written(&mut schedule), [(0, 0), (0, 10), (0, 20)]);
    }

    #[test]
    fn a_frozen_lane_drains_to_the_end_of_what_was_released() {
        let mut schedule = schedule(1, 4, 3, 100);
        let [first, second, third] = std::array::from_fn(|_| schedule.next_piece().unwrap());
        schedule.processed(first, Vec::new());
        schedule.processed(third, Vec::new());
        schedule.freeze(|_, ()| true);
        schedule.processed(second, Vec::new());
        assert!(!schedule.lane(LaneId(0)).unwrap().is_drained());
        let results = schedule.next_results().unwrap();
        schedule.settled(results);
        assert_eq!(
            (schedule.next_piece(), schedule.next_results(), schedule.held),
            (None, None, 0)
        );
        let lane = schedule.lane(LaneId(0)).unwrap();
        assert_eq!((lane.is_drained(), lane.progress.uncommitted()), (true, Some(10)));
    }

    #[test]
    fn any_interleaving_keeps_order_stays_near_the_window_and_ends() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (workers, window) = (random.usize(1..5), random.usize(1..5));
            let mut schedule = schedule(3, 8, workers, window);
            let cancelled = LaneId(random.u64(0..6));
            let mut working: Vec<Ticket> = Vec::new();
            let mut written = [0; 3];
            for step in 0.. {
                if step == 20 {
                    schedule.cancel(|id, ()| id == cancelled);
                }
                working.extend(std::iter::from_fn(|| schedule.next_piece()));
                if working.is_empty() && schedule.ready.is_empty() {
                    break;
                }
                if !working.is_empty() && random.u8(..4) > 0 {
                    let Ticket { lane, span } = working.swap_remove(random.usize(..working.len()));
                    let cut = random.i64(span.start + 1..=span.end);
                    let rest =
                        (cut..span.end).map(|offset| Ticket { lane, span: offset..offset + 1 });
                    schedule.processed(Ticket { lane, span: span.start..cut }, rest.collect());
                } else if let Some(results) = schedule.next_results() {
                    let end = &mut written[results.lane.0 as usize];
                    assert_eq!(
                        std::mem::replace(end, results.span.end),
                        results.span.start,
                        "seed {seed}"
                    );
                    schedule.settled(results);
                }
                assert!(schedule.held <= window + 2 * workers, "seed {seed}");
            }
            assert_eq!(schedule.held, 0, "seed {seed}");
            for (_, lane) in schedule.lanes() {
                assert_eq!(
                    (lane.is_drained(), lane.progress.finished()),
                    (true, 80),
                    "seed {seed}"
                );
            }
        }
    }
}
