//! Calls about several things, each of which succeeds or fails by itself.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Mutex;

use kajaq_protocol::ErrorCode;

use super::{Admin, missing_from_response};
use crate::client::sync::lock;
use crate::client::topic_name::check_topic_name;
use crate::client::{Error, ErrorKind, TopicPartition};

/// What one attempt has learnt, by key.
pub(super) type Outcomes<K, T> = Vec<(K, Result<T, Error>)>;

struct Slot<K, T> {
    key: K,
    /// Its result, or the latest error while that is retriable.
    outcome: Option<Result<T, Error>>,
    /// Whether an attempt may have taken effect without our hearing of it.
    in_doubt: bool,
}

impl<K, T> Slot<K, T> {
    fn is_open(&self) -> bool {
        self.outcome.as_ref().is_none_or(|it| it.as_ref().is_err_and(Error::is_retriable))
    }
}

impl Admin {
    /// Repeats `attempt` with those of `items` that have no final result yet.
    ///
    /// `key` checks an item and names it. A broker may refuse a change because it is made already;
    /// if an earlier attempt may have made it, `repeated` says what the refusal means.
    pub(super) async fn each<'a, I, K: Ord + Debug, T, F>(
        &self,
        items: &'a [I],
        key: impl Fn(&'a I) -> (K, Result<(), Error>),
        attempt: impl Fn(Vec<&'a I>) -> F,
        repeated: fn(Error) -> Result<T, Error>,
    ) -> Vec<Result<T, Error>>
    where
        F: Future<Output = Result<Outcomes<K, T>, Error>>,
    {
        let slots = Mutex::new(slots(items.iter().map(key)));
        let round = || async {
            let open = Vec::from_iter(
                items.iter().zip(&*lock(&slots)).filter(|it| it.1.is_open()).map(|it| it.0),
            );
            if open.is_empty() {
                return Ok(());
            }
            let mut outcomes = attempt(open).await.map(BTreeMap::from_iter);
            let mut verdict = Ok(());
            for slot in lock(&slots).iter_mut().filter(|slot| slot.is_open()) {
                let missing = || Err(missing_from_response(format_args!("{:?}", slot.key)));
                let outcome = match &mut outcomes {
                    Ok(outcomes) => outcomes.remove(&slot.key).unwrap_or_else(missing),
                    Err(error) => Err(error.clone()),
                };
                slot.outcome = Some(match outcome {
                    Err(error) if error.is_retriable() => {
                        slot.in_doubt |=
                            matches!(error.kind(), ErrorKind::Connection | ErrorKind::Timeout);
                        verdict = Err(error.clone());
                        Err(error)
                    }
                    Err(error) if slot.in_doubt => repeated(error),
                    outcome => outcome,
                });
            }
            verdict
        };
        let gave_up = self.cluster.retry(round).await.err().unwrap_or_else(Error::closed);
        let results = std::mem::take(&mut *lock(&slots)).into_iter().map(|slot| {
            let is_open = slot.is_open();
            match slot.outcome {
                // That error may be about another item.
                Some(Err(own)) if is_open && items.len() > 1 => Err(own.context("gave up")),
                Some(outcome) if !is_open => outcome,
                _ => Err(gave_up.clone()),
            }
        });
        results.collect()
    }

    /// Repeats the deletion of one thing.
    pub(super) async fn delete<F>(&self, attempt: impl Fn() -> F) -> Result<(), Error>
    where
        F: Future<Output = Result<(), Error>>,
    {
        let attempt = |_| async { Ok(vec![((), attempt().await)]) };
        single(self.each(&[()], |()| ((), Ok(())), attempt, gone_is_done).await)
    }
}

/// A response could not tell two items with one key apart, so neither is sent.
fn slots<K: Ord + Debug, T>(keys: impl Iterator<Item = (K, Result<(), Error>)>) -> Vec<Slot<K, T>> {
    let keys = Vec::from_iter(keys);
    let mut counts = BTreeMap::<_, usize>::new();
    keys.iter().for_each(|(key, _)| *counts.entry(key).or_default() += 1);
    let is_repeated = Vec::from_iter(keys.iter().map(|(key, _)| counts[key] > 1));
    let slots = keys.into_iter().zip(is_repeated).map(|((key, checked), is_repeated)| {
        let twice = || Error::new(ErrorKind::Usage, format_args!("{key:?} is given twice"));
        let outcome = checked.err().or_else(|| is_repeated.then(twice)).map(Err);
        Slot { key, outcome, in_doubt: false }
    });
    slots.collect()
}

pub(super) fn partition_key(partition: &TopicPartition) -> (TopicPartition, Result<(), Error>) {
    (partition.clone(), check_topic_name(partition.topic()))
}

/// The result of a call about one thing.
pub(super) fn single<T>(mut results: Vec<Result<T, Error>>) -> Result<T, Error> {
    results.pop().unwrap_or_else(|| Err(missing_from_response("the result")))
}

/// For a deletion, finding the thing gone is success.
pub(super) fn gone_is_done(error: Error) -> Result<(), Error> {
    let is_gone = matches!(error.kind(), ErrorKind::UnknownTopic | ErrorKind::UnknownGroup)
        || error.is(ErrorCode::RESOURCE_NOT_FOUND);
    if is_gone { Ok(()) } else { Err(error) }
}
