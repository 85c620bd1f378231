//! The admin client, judged by Java's.

mod access;
mod faults;
mod groups;
mod offsets;
mod replicas;
mod topics;
mod transactions;

use kajaq::client::{Admin, Config, Error, ErrorKind};
use kajaq_testcontainers::Kafka;

async fn connect(bootstrap: &str) -> Admin {
    Admin::connect(&Config::new(bootstrap)).await.unwrap()
}

async fn shared() -> (&'static Kafka, Admin) {
    let kafka = Kafka::shared();
    (kafka, connect(&kafka.bootstrap()).await)
}

/// Checks that a call failed for good, with this kind of error and a message that has `words` in it.
#[track_caller]
pub(crate) fn assert_refused<T>(outcome: Result<T, Error>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("expected {kind:?}, but the call succeeded") };
    assert_eq!((error.kind(), error.is_retriable()), (kind, false), "{error}");
    assert!(error.to_string().contains(words), "{words:?} is not in: {error}");
}

/// The kind of each result's error.
fn kinds<T>(results: &[Result<T, Error>]) -> Vec<Option<ErrorKind>> {
    results.iter().map(|result| result.as_ref().err().map(Error::kind)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clone_works_in_another_task_until_the_client_is_closed() {
    let (_, admin) = shared().await;
    let clone = admin.clone();
    let cluster = tokio::spawn(async move { clone.describe_cluster().await }).await.unwrap();
    assert!(cluster.unwrap().id.is_some());
    admin.clone().close();
    assert_refused(admin.list_topics().await, ErrorKind::Closed, "closed");
}

/// Compiles only if every call can be spawned.
#[expect(dead_code)]
fn every_future_is_send(admin: Admin) -> impl Send {
    use kajaq::client::*;
    async move {
        let _ = (admin.create_topic(&NewTopic::new("")).await, admin.delete_topic("").await);
        let _ = (admin.add_partitions("", 1).await, admin.describe_topic("").await);
        let _ = admin.describe_configs(Resource::AllBrokers).await;
        let _ = admin.alter_configs(Resource::AllBrokers, &[]).await;
        let _ = (admin.list_groups().await, admin.describe_group("").await);
        let _ = (admin.delete_group("").await, admin.list_topics().await);
        let _ = (admin.group_offsets("").await, admin.set_group_offsets("", &[]).await);
        let _ = (admin.list_offsets(&[], OffsetAt::End).await, admin.delete_records(&[]).await);
        let _ = (admin.describe_topics(&[""]).await, admin.delete_group_offsets("", &[]).await);
        let _ = (admin.create_acls(&[]).await, admin.delete_acls(&[]).await);
        let _ = (admin.list_acls(&AclFilter::default()).await, admin.list_quotas().await);
        let _ = admin.validate_only().alter_quotas(&QuotaEntity::ip(None), &[]).await;
        let _ = admin.set_scram_credential("", ScramMechanism::Sha256, "", 0).await;
        let _ = admin.delete_scram_credential("", ScramMechanism::Sha256).await;
        let _ = (admin.list_scram_credentials().await, admin.list_reassignments().await);
        let _ = (admin.reassign_partitions(&[]).await, admin.cancel_reassignments(&[]).await);
        let _ =
            (admin.elect_leaders(Election::Unclean, &[]).await, admin.describe_log_dirs(0).await);
        let _ = (admin.list_transactions().await, admin.describe_transaction("").await);
        let _ = admin.describe_producers(&TopicPartition::new("", 0)).await;
    }
}
