//! Deleting the records of repartition topics once they are committed. Nothing else removes them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::client::internal::{Task, lock};
use crate::client::{Admin, Error, TopicPartition};

const PERIOD: Duration = Duration::from_secs(5);
const LAST_TIMEOUT: Duration = Duration::from_secs(2);

type Offsets = Mutex<BTreeMap<TopicPartition, i64>>;

pub(super) struct Trimmer {
    admin: Admin,
    untrimmed: Arc<Offsets>,
    _task: Task,
}

impl Trimmer {
    pub(super) fn start(admin: Admin) -> Self {
        let untrimmed = Arc::<Offsets>::default();
        let (own_admin, offsets) = (admin.clone(), untrimmed.clone());
        let _task = Task::spawn(async move {
            let mut has_warned = false;
            loop {
                sleep(PERIOD).await;
                if let Err(error) = trim(&own_admin, &offsets).await
                    && !std::mem::replace(&mut has_warned, true)
                {
                    tracing::warn!(
                        "cannot trim a repartition topic, which grows until that works: {error}"
                    );
                }
            }
        });
        Self { admin, untrimmed, _task }
    }

    pub(super) fn committed(&self, offsets: impl Iterator<Item = (TopicPartition, i64)>) {
        lock(&self.untrimmed).extend(offsets);
    }

    /// What this leaves is trimmed with the partition's next commit.
    pub(super) async fn finish(self) {
        let _ = timeout(LAST_TIMEOUT, trim(&self.admin, &self.untrimmed)).await;
    }
}

async fn trim(admin: &Admin, untrimmed: &Offsets) -> Result<(), Error> {
    let offsets = Vec::from_iter(std::mem::take(&mut *lock(untrimmed)));
    if !offsets.is_empty() {
        admin.delete_records(&offsets).await?;
    }
    Ok(())
}
