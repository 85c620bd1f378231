//! The runtime's side of a pipeline that has state: its tasks, and what commits say of them.

mod pacing;
mod restore;
mod topics;
mod trim;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tokio::task::{AbortHandle, JoinSet};

use self::pacing::Pace;
use self::restore::Restorer;
use self::topics::InternalTopics;
use self::trim::Trimmer;
use super::Event;
use crate::client::internal::{AssignmentId, lock};
use crate::client::{Commit, TopicPartition};
use crate::pipeline::blocking::blocking;
use crate::pipeline::coordinator::{Offset, RevocationId, SourceEvent, Step};
use crate::pipeline::definition::Definition;
use crate::pipeline::error::Error;
use crate::pipeline::monitor::{Monitor, OperatorFigures, StateFigures};
use crate::pipeline::source::Source;
use crate::pipeline::task::{Handle, Metadata, Shared, Task, store_error};
use crate::pipeline::topology::Topology;
use crate::pipeline::worker::{Processed, StepJob, StepReport};
use crate::state::{Directory, MemoryBudget};

/// A source's index, and a partition of it.
type TaskName = (usize, TopicPartition);

pub(super) struct Tasks {
    shared: Arc<Shared>,
    /// `None` if the inputs are files.
    kafka: Option<(Arc<Restorer>, Trimmer)>,
    /// Each is kept for good, so that a task is closed before it is opened again.
    handles: HashMap<TaskName, Arc<Handle>>,
    /// Those that may hold state, and those that the group has given us.
    open: HashSet<TaskName>,
    owned: HashSet<TaskName>,
    /// Those that the group has asked for, which are ours until their last commit.
    revoking: BTreeMap<RevocationId, Revoking>,
    assignments: HashMap<AssignmentId, Assignment>,
    /// The ticket of the one task that files share, once it is open.
    local_ticket: Option<u64>,
    /// Restores, saves and lookups of partitions.
    pub(super) background: JoinSet<Option<Event>>,
}

struct Assignment {
    name: TaskName,
    handle: Arc<Handle>,
    ticket: u64,
    /// What its next commit carries. The restore fills it in first.
    metadata: Arc<Mutex<Metadata>>,
    /// By node, where its changelog ends, if the open transaction has written to it.
    changelog_ends: HashMap<usize, i64>,
    is_checkpointed: bool,
    figures: Vec<(usize, StateFigures)>,
    pace: Pace,
    _restore: Option<AbortOnDrop>,
}

struct Revoking {
    source: usize,
    partitions: Vec<TopicPartition>,
    /// Whether the rebalance has ended. A cooperative one does not wait for the revocation.
    is_final: bool,
}

struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Tasks {
    /// Creates or checks the internal topics, waiting for the input's if need be. Cancel-safe.
    pub(super) async fn start(
        definition: &Definition,
        topology: &Arc<Topology>,
        (sources, until_end): (&mut [Box<dyn Source>], bool),
        monitor: &Monitor,
    ) -> Result<Self, Error> {
        let topics = match &topology.cluster {
            Some(cluster) => {
                let inputs =
                    topics::await_inputs(&mut sources[..topology.inputs], until_end).await?;
                Some(InternalTopics::prepare(definition, topology, cluster, inputs).await?)
            }
            None => {
                let (partitions, _) = topics::find_inputs(sources).await?;
                topology.local_partitions.get_or_init(|| partitions);
                None
            }
        };
        let (memory, group) =
            (topology.settings.memory, topology.cluster.as_ref().map(|it| it.group.clone()));
        let directory = match topology.settings.directory.clone() {
            Some(root) => {
                let open = move || {
                    Directory::open(&root, group.as_deref(), memory / 16).map_err(store_error)
                };
                Some(blocking(open).await?)
            }
            None => None,
        };
        directory.iter().for_each(|it| tracing::info!("keeping state in {}", it.path().display()));
        let partitions =
            topics.iter().flat_map(|it| &it.partitions).map(|all| Mutex::new(all.clone()));
        let shared = Arc::new(Shared {
            topology: topology.clone(),
            policy: definition.policy.clone(),
            budget: MemoryBudget::new(memory),
            directory,
            partitions: partitions.collect(),
            lagging: Mutex::default(),
        });
        monitor.add_operators(topology.nodes.iter().map(|node| node.name()));
        let kafka = topics.map(|topics| {
            let trimmer = Trimmer::start(topics.admin.clone());
            (Arc::new(Restorer::new(shared.clone(), topics, monitor.clone())), trimmer)
        });
        let (handles, open, owned, revoking, assignments, background) = Default::default();
        Ok(Self {
            shared,
            kafka,
            handles,
            open,
            owned,
            revoking,
            assignments,
            local_ticket: None,
            background,
        })
    }

    pub(super) fn has_changelog(&self) -> bool {
        self.kafka.is_some()
    }

    /// Brings the partition's task up to its commit. `Event::Restored` follows.
    pub(super) fn restore(&mut self, id: AssignmentId, name: TaskName, commit: Option<String>) {
        let (shared, metadata) = (self.shared.clone(), Arc::<Mutex<Metadata>>::default());
        let Some((restorer, _)) = &self.kafka else {
            let local = (0, TopicPartition::new("", 0));
            let handle = self.handles.entry(local.clone()).or_default().clone();
            let ticket = *self.local_ticket.get_or_insert_with(|| handle.renew());
            self.open.insert(local);
            self.assignments.insert(id, Assignment::new(name, handle.clone(), ticket, metadata));
            self.background.spawn(async move {
                let opened = blocking(move || restore::open_local(&shared, &handle, ticket)).await;
                Some(opened.map_or_else(Event::Failed, |()| Event::Restored(id)))
            });
            return;
        };
        self.assignments.retain(|_, assignment| assignment.name != name);
        let handle = self.handles.entry(name.clone()).or_default().clone();
        self.open.insert(name.clone());
        let mut assignment =
            Assignment::new(name.clone(), handle.clone(), handle.renew(), metadata.clone());
        let stage = shared.topology.stage_of_input(name.0);
        let restore = restorer.clone().restore((handle, assignment.ticket), stage, name.1, commit);
        assignment._restore = Some(AbortOnDrop(self.background.spawn(async move {
            match restore.await {
                Ok(restored) => *lock(&metadata) = restored?,
                Err(error) => return Some(Event::Failed(error)),
            }
            Some(Event::Restored(id))
        })));
        self.assignments.insert(id, assignment);
    }

    pub(super) fn name_of(&self, id: AssignmentId) -> Option<&TaskName> {
        self.assignments.get(&id).map(|assignment| &assignment.name)
    }

    pub(super) fn job(&self, id: AssignmentId, step: Step<Box<Processed>>) -> Option<StepJob> {
        let Assignment { handle, ticket, .. } = self.assignments.get(&id)?;
        Some(StepJob { id, handle: handle.clone(), ticket: *ticket, step })
    }

    pub(super) fn stepped(&mut self, report: &mut StepReport) {
        let Some(assignment) = self.assignments.get_mut(&report.stepped.id) else { return };
        if let Some(metadata) = report.metadata.take() {
            (*lock(&assignment.metadata), assignment.is_checkpointed) = (metadata, true);
        }
        assignment.pace.note(report.sent);
        assignment.figures = std::mem::take(&mut report.figures);
        if self.kafka.is_none() {
            let others = self.assignments.iter_mut().filter(|(id, _)| **id != report.stepped.id);
            others.for_each(|(_, other)| other.figures.clear());
        }
    }

    pub(super) fn logged(&mut self, id: AssignmentId, ends: &[(usize, i64)]) {
        let Some(assignment) = self.assignments.get_mut(&id) else { return };
        for (node, end) in ends {
            let known = assignment.changelog_ends.entry(*node).or_default();
            *known = (*known).max(*end);
        }
    }

    /// Adds what the commit of this assignment must say of its state. If the assignment is over,
    /// there must be no commit, since its offset would not match the state.
    pub(super) fn complete(&mut self, id: AssignmentId, commit: Commit) -> Option<Commit> {
        let assignment = self.assignments.get_mut(&id)?;
        let mut metadata = lock(&assignment.metadata);
        for (node, end) in assignment.changelog_ends.drain() {
            let name = self.shared.topology.nodes[node].name();
            let own = metadata.operators.iter_mut().filter(|operator| operator.name == name);
            own.filter_map(|it| it.position.as_mut()).for_each(|position| position.offset = end);
        }
        let text = format!("{} {}", commit.metadata(), metadata.encode());
        Some(commit.with_metadata(text.trim_start()))
    }

    /// Notes that the transaction with these offsets is committed.
    pub(super) fn committed(&mut self, offsets: &[Vec<Offset>]) {
        for assignment in self.assignments.values_mut() {
            if std::mem::take(&mut assignment.is_checkpointed) {
                assignment.handle.note_commit(lock(&assignment.metadata).clone());
            }
        }
        if let Some((_, trimmer)) = &self.kafka {
            let internal = offsets.iter().skip(self.shared.topology.inputs).flatten();
            trimmer.committed(internal.map(|each| (each.partition.clone(), each.offset)));
        }
    }

    /// Ends every assignment. The tasks keep their state for the next.
    pub(super) fn rewind(&mut self) {
        self.assignments.drain().for_each(|(_, assignment)| _ = assignment.handle.renew());
    }

    /// A task is only closed once the rebalance is over, since its partition often comes back.
    pub(super) fn rebalanced(
        &mut self,
        source: usize,
        event: &SourceEvent,
        sources: &[Box<dyn Source>],
    ) {
        let named = |partition: &TopicPartition| (source, partition.clone());
        match event {
            SourceEvent::Revoked(id, partitions) => {
                let partitions = partitions.clone();
                self.revoking.insert(*id, Revoking { source, partitions, is_final: false });
            }
            SourceEvent::Lost(partitions) => {
                partitions.iter().for_each(|partition| _ = self.owned.remove(&named(partition)));
            }
            SourceEvent::Assigned(partitions) => {
                for revoking in self.revoking.values_mut().filter(|it| it.source == source) {
                    revoking.is_final = true;
                    revoking.partitions.retain(|partition| !partitions.contains(partition));
                }
                self.owned.extend(partitions.iter().map(named));
                self.close_unowned(source);
                self.refresh_inputs(sources);
            }
            _ => {}
        }
    }

    /// Notes that the partitions of a revocation are committed, or given up.
    pub(super) fn released(&mut self, id: RevocationId) {
        let Some(Revoking { source, partitions, is_final }) = self.revoking.remove(&id) else {
            return;
        };
        partitions.into_iter().for_each(|partition| _ = self.owned.remove(&(source, partition)));
        if is_final {
            self.close_unowned(source);
        }
    }

    fn close_unowned(&mut self, source: usize) {
        let is_gone = |name: &TaskName| name.0 == source && !self.owned.contains(name);
        for name in Vec::from_iter(self.open.extract_if(is_gone)) {
            self.close(&name);
        }
    }

    /// Looks for partitions that the inputs have gained or lost.
    pub(super) fn refresh_inputs(&mut self, sources: &[Box<dyn Source>]) {
        let Some((restorer, _)) = &self.kafka else { return };
        let (shared, restorer) = (self.shared.clone(), restorer.clone());
        let found = topics::find_inputs(&sources[..shared.topology.inputs]);
        self.background.spawn(async move {
            // An outage is reported elsewhere, and the next look may do better.
            let (partitions, _) = found.await.ok()?;
            let checked = restorer.check_partition_counts(&partitions);
            *lock(&shared.partitions[0]) = partitions.into();
            checked.err().map(Event::Failed)
        });
    }

    fn close(&mut self, name: &TaskName) {
        self.assignments.retain(|_, assignment| assignment.name != *name);
        let Some(handle) = self.handles.get(name).cloned() else { return };
        let (ticket, is_kept) = (handle.renew(), self.has_changelog());
        let close = move |task: &mut Option<Task>| {
            task.take().filter(|_| is_kept).map_or(Ok(()), Task::close)
        };
        self.background.spawn(async move {
            blocking(move || handle.with(ticket, close).unwrap_or(Ok(())))
                .await
                .err()
                .map(Event::Failed)
        });
    }

    /// Saves all that is committed, and trims what has been read.
    pub(super) async fn shut_down(mut self) {
        self.background.abort_all();
        self.open.clear();
        Vec::from_iter(self.handles.keys().cloned()).iter().for_each(|name| self.close(name));
        let Self { kafka, mut background, shared, .. } = self;
        let saved = async {
            while let Some(ended) = background.join_next().await {
                if let Ok(Some(Event::Failed(error))) = ended {
                    tracing::warn!("the next start reads more of the changelog: {error}");
                }
            }
        };
        let trimmed = async {
            if let Some((_, trimmer)) = kafka {
                trimmer.finish().await;
            }
        };
        tokio::join!(saved, trimmed);
        // Closing the database waits for its thread.
        let _ = tokio::task::spawn_blocking(move || drop(shared)).await;
    }

    pub(super) fn figures(&self) -> Vec<OperatorFigures> {
        let all = self.assignments.values().flat_map(|assignment| {
            assignment.figures.iter().map(|(node, state)| OperatorFigures {
                node: *node,
                partition: assignment.name.1.partition(),
                state: *state,
            })
        });
        all.collect()
    }
}

impl Assignment {
    fn new(
        name: TaskName,
        handle: Arc<Handle>,
        ticket: u64,
        metadata: Arc<Mutex<Metadata>>,
    ) -> Self {
        let (changelog_ends, is_checkpointed, figures, pace, _restore) = Default::default();
        Self {
            name,
            handle,
            ticket,
            metadata,
            changelog_ends,
            is_checkpointed,
            figures,
            pace,
            _restore,
        }
    }
}
