//! DescribeLogDirs. Each broker has one directory, whose volume is the memory limit.

use kajaq_protocol::messages::describe_log_dirs::{
    DescribeLogDirsPartition, DescribeLogDirsRequest, DescribeLogDirsResponse,
    DescribeLogDirsResult, DescribeLogDirsTopic,
};

use super::RequestContext;
use crate::mock::error::code;

pub(super) fn describe(
    context: &RequestContext<'_>,
    request: DescribeLogDirsRequest,
) -> DescribeLogDirsResponse {
    let (error_code, limit) = (code(context.check()), context.core.settings.memory_limit);
    let topics = &context.core.lock().topics;
    let is_wanted = |name: &str, index| {
        let mut named = request.topics.iter().flatten();
        request.topics.is_none()
            || named.any(|it| it.topic == name && it.partitions.contains(&index))
    };
    let described = topics.iter().map(|topic| {
        let here = (0..).zip(&topic.partitions).filter(|(index, partition)| {
            partition.replicas.contains(&context.origin.broker) && is_wanted(&topic.name, *index)
        });
        let partitions = here.map(|(partition_index, partition)| DescribeLogDirsPartition {
            partition_index,
            partition_size: partition.log.size() as i64,
            ..Default::default()
        });
        DescribeLogDirsTopic { name: topic.name.clone(), partitions: partitions.collect() }
    });
    let bytes = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
    let directory = DescribeLogDirsResult {
        log_dir: "/memory".to_owned(),
        topics: described.filter(|topic| !topic.partitions.is_empty()).collect(),
        total_bytes: bytes(limit),
        usable_bytes: bytes(limit.saturating_sub(topics.size())),
        ..Default::default()
    };
    let results = Vec::from_iter(error_code.is_ok().then_some(directory));
    DescribeLogDirsResponse { error_code, results, ..Default::default() }
}
