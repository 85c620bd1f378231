//! Sending each file that appears in a directory tree.

mod candidate;
mod events;
mod journal;
mod tree;

use std::path::PathBuf;
use std::time::Duration;

use tokio::time::timeout;

use self::tree::Tree;
use super::send::session::Session;
use super::tasks::{Blocking, Stop};
use super::{Error, Sender, Summary};

const IDLE: Duration = Duration::from_millis(100);

/// What a watcher does with a file that Kafka has acknowledged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AfterSending {
    /// Leaves it, and sends it again when it changes.
    #[default]
    Keep,
    /// Deletes it.
    Delete,
    /// Moves it to the same relative name in this directory, in place of any file there.
    MoveTo(PathBuf),
}

/// Sends the files of a directory tree, and each new or changed one once it is complete.
///
/// It notes what Kafka has acknowledged, so after a restart it sends only what is missing.
#[derive(Clone, Debug)]
#[must_use]
pub struct Watcher {
    sender: Sender,
    directory: PathBuf,
    settle: Duration,
    after: AfterSending,
    state: Option<PathBuf>,
    is_polling: bool,
    skipped: Vec<String>,
}

impl Watcher {
    /// A watcher that sends the files below `directory` through `sender`.
    pub fn new(sender: Sender, directory: impl Into<PathBuf>) -> Self {
        Self {
            sender,
            directory: directory.into(),
            settle: Duration::from_secs(2),
            after: AfterSending::Keep,
            state: None,
            is_polling: false,
            skipped: Vec::new(),
        }
    }

    /// How long a file must stay unchanged, when no close or rename was seen: 2 s by default.
    pub fn settle(self, settle: Duration) -> Self {
        Self { settle, ..self }
    }

    /// What to do with a file that has been sent.
    pub fn after_sending(self, after: AfterSending) -> Self {
        Self { after, ..self }
    }

    /// Where to note what has been sent: `.kajaq/TOPIC.sent` in the directory by default.
    pub fn state_file(self, path: impl Into<PathBuf>) -> Self {
        Self { state: Some(path.into()), ..self }
    }

    /// Looks at the whole tree again and again, for file systems that raise no events, such as NFS.
    pub fn poll(self, is_polling: bool) -> Self {
        Self { is_polling, ..self }
    }

    /// Leaves out files whose names end with `suffix`, such as `.part`. It may be called repeatedly.
    pub fn skip_suffix(mut self, suffix: impl Into<String>) -> Self {
        self.skipped.push(suffix.into());
        self
    }

    /// Watches until `stop` is ready, and then cancels the transfer in progress. Outages are waited out.
    /// Cancelling is as safe as a crash: what was not acknowledged is sent by the next run.
    pub async fn run_until(&self, stop: impl Future) -> Result<Summary, Error> {
        let (config, reporter) = (self.sender.checked_config()?, self.sender.reporter());
        if self.skipped.iter().any(String::is_empty) {
            return Err(Error::usage("an empty suffix would skip every file"));
        }
        let (options, tree_reporter, flag) = (self.clone(), reporter.clone(), Stop::default());
        let tree = Blocking::new(|| Tree::open(options, tree_reporter)).await?;
        let session = self.sender.connect(&config, reporter, &flag).await?;
        let outcome = flag.relay(stop, watch(&tree, &session, &flag)).await;
        tree.close().await?;
        outcome.map(|()| session.reporter.summary())
    }
}

async fn watch(tree: &Blocking<Tree>, session: &Session<'_>, stop: &Stop) -> Result<(), Error> {
    while !stop.is_raised() {
        let ready = tree.call(Tree::ready).await?;
        if ready.is_empty() {
            let _ = timeout(IDLE, stop.raised()).await;
            continue;
        }
        let outcomes = session.round(&ready).await;
        tree.call(|tree| tree.handle_results(ready.into_iter().zip(outcomes).collect())).await?;
    }
    Ok(())
}
