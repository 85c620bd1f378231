//! What a transactional producer knows of the consumer whose offsets it commits.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Commit, Error};

/// The broker has begun the next generation already, so the member's answer is on its way.
const NEXT_GENERATION_TIMEOUT: Duration = Duration::from_secs(3);
const NEXT_GENERATION_INTERVAL: Duration = Duration::from_millis(10);

/// A consumer's membership of its group, by which the broker refuses a stale member's transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupMetadata {
    pub(crate) group_id: String,
    /// The generation, the member epoch under KIP-848, or -1 outside the group.
    pub(crate) generation: i32,
    pub(crate) member_id: String,
    pub(crate) instance_id: Option<String>,
    pub(crate) consumer: ConsumerLink,
}

impl GroupMetadata {
    /// The same member in a later generation, if it has held its assignments all along.
    pub(super) async fn next_generation(&self) -> Option<Self> {
        let Link::Renews(current) = &*self.consumer.0 else { return None };
        let deadline = Instant::now() + NEXT_GENERATION_TIMEOUT;
        while Instant::now() < deadline {
            let now = current().filter(|now| now.member_id == self.member_id)?;
            if now.generation != self.generation {
                return Some(Self { consumer: self.consumer.clone(), ..now });
            }
            sleep(NEXT_GENERATION_INTERVAL).await;
        }
        None
    }
}

/// A consumer, as a producer sees it that is about to commit its offsets.
pub(super) trait OffsetOwner: Send + Sync {
    /// Takes note of `offsets`, unless committing them could repeat a record's results. The broker
    /// checks only who sends them, not whose partitions they are.
    fn admit(&self, offsets: &[Commit]) -> Result<(), Error>;
}

/// The consumer that some [`GroupMetadata`] is from. It plays no part in comparisons.
#[derive(Default)]
pub(crate) struct ConsumerLink(AssertUnwindSafe<Link>);

#[derive(Clone, Default)]
enum Link {
    #[default]
    None,
    /// The application chooses the offsets, so the consumer has to check them.
    Checks(Weak<dyn OffsetOwner>),
    /// The offsets are those of known assignments. This gives the metadata while they last.
    Renews(Arc<dyn Fn() -> Option<GroupMetadata> + Send + Sync>),
}

impl ConsumerLink {
    pub(super) fn checking(consumer: Weak<impl OffsetOwner + 'static>) -> Self {
        Self(AssertUnwindSafe(Link::Checks(consumer)))
    }

    pub(super) fn renewing(
        current: impl Fn() -> Option<GroupMetadata> + Send + Sync + 'static,
    ) -> Self {
        Self(AssertUnwindSafe(Link::Renews(Arc::new(current))))
    }

    pub(super) fn admit(&self, offsets: &[Commit]) -> Result<(), Error> {
        let Link::Checks(consumer) = &*self.0 else { return Ok(()) };
        consumer.upgrade().ok_or_else(|| Error::closed().context("the consumer"))?.admit(offsets)
    }
}

impl Clone for ConsumerLink {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.clone()))
    }
}

impl fmt::Debug for ConsumerLink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ConsumerLink").finish_non_exhaustive()
    }
}

impl PartialEq for ConsumerLink {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for ConsumerLink {}
