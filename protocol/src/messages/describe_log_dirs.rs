//! DescribeLogDirs: what one broker keeps on its disks.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DescribeLogDirs = 35, DescribeLogDirsRequest -> DescribeLogDirsResponse,
    versions 1..=5, flexible 2, throttle_time_ms
}

structs! {
    /// Names the partitions; `None` means all.
    struct DescribeLogDirsRequest {
        topics: Option<Vec<DescribableLogDirTopic>>,
    }

    /// Some partitions of one topic.
    struct DescribableLogDirTopic {
        topic: String,
        partitions: Vec<i32>,
    }

    /// The broker's log directories.
    struct DescribeLogDirsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode [3..],
        results: Vec<DescribeLogDirsResult>,
    }

    /// One directory.
    struct DescribeLogDirsResult {
        error_code: ErrorCode,
        log_dir: String,
        topics: Vec<DescribeLogDirsTopic>,
        total_bytes: i64 [4..] = -1,
        usable_bytes: i64 [4..] = -1,
        is_cordoned: bool [5..],
    }

    /// Its replicas of one topic.
    struct DescribeLogDirsTopic {
        name: String,
        partitions: Vec<DescribeLogDirsPartition>,
    }

    /// One replica.
    struct DescribeLogDirsPartition {
        partition_index: i32,
        partition_size: i64,
        offset_lag: i64,
        is_future_key: bool,
    }
}
