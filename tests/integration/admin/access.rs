//! ACLs, quotas and SCRAM users.

use kajaq::client::{
    Acl, AclFilter, AclOperation, AclResource, Admin, ErrorKind, QuotaEntity, ScramMechanism,
};
use kajaq_testcontainers::{Action, Fault, Listener, Listing, unique, wait_until};

use super::{assert_refused, connect, kinds, shared};
use crate::security::secure_kafka;

const DELETE_ACLS: i16 = 31;

#[tokio::test(flavor = "multi_thread")]
async fn acls_are_created_listed_and_deleted_as_java_sees_them() {
    use AclOperation::*;
    use AclResource::*;
    let (kafka, proxy, name) = (secure_kafka(), secure_kafka().proxy(), unique("guarded"));
    let (admin, user) = (connect(&proxy.bootstrap()).await, format!("User:{name}"));
    let operations = [
        All,
        Read,
        Write,
        Create,
        Delete,
        Alter,
        Describe,
        ClusterAction,
        DescribeConfigs,
        AlterConfigs,
        IdempotentWrite,
        CreateTokens,
        DescribeTokens,
    ];
    let mut acls = Vec::from_iter(operations.map(|it| Acl::allow(&user, it, Topic, &name)));
    acls.extend(
        [Group, TransactionalId, DelegationToken, User].map(|it| Acl::allow(&user, All, it, &name)),
    );
    acls.push(Acl::deny(&user, Read, Topic, &name).prefixed().from_host("10.0.0.1"));
    assert_eq!(kinds(&admin.create_acls(&acls).await), vec![None; acls.len()]);

    // Java's names are ours in capitals, with underscores.
    let java = || {
        Vec::from_iter(
            kafka
                .admin()
                .list(Listing::Acls, &name)
                .iter()
                .map(|it| it.replace('_', "").to_uppercase()),
        )
    };
    let lines =
        acls.iter().map(|Acl { resource, is_prefix, host, operation, is_allowed, .. }| {
            let pattern = if *is_prefix { "prefixed" } else { "literal" };
            let permission = if *is_allowed { "allow" } else { "deny" };
            format!("{resource:?} {pattern} {name} {user} {host} {operation:?} {permission}")
                .to_uppercase()
        });
    let lines = Vec::from_iter(lines);
    wait_until("every entry", || java().len() == lines.len());
    assert!(java().iter().all(|line| lines.contains(line)), "{:?}", java());
    let ours = AclFilter::default().principal(&user);
    let mut sorted = acls.clone();
    sorted.sort();
    assert_eq!(admin.list_acls(&ours).await.unwrap(), sorted);
    let longer = ours.resource(Topic, &format!("{name}-more"));
    assert_eq!(admin.list_acls(&longer).await.unwrap(), acls[acls.len() - 1..]);

    let mistyped = Acl::allow(&user, Read, Group, &name);
    assert_refused(
        admin.delete_acls(&[mistyped]).await.remove(0),
        ErrorKind::Broker,
        "no such entry",
    );
    let loss = proxy.inject(Fault::response(DELETE_ACLS), Action::Cut);
    assert_eq!(kinds(&admin.delete_acls(&acls[1..]).await), vec![None; acls.len() - 1]);
    wait_until("the entries to go", || java() == lines[..1]);
    assert_eq!(loss.hits(), 1);
    let malformed = admin.create_acls(&[Acl::allow("no type", Read, Topic, &name)]).await.remove(0);
    assert_refused(malformed, ErrorKind::Broker, "no type");
}

#[tokio::test(flavor = "multi_thread")]
async fn quotas_are_set_listed_and_removed_as_java_sees_them() {
    let ((kafka, admin), name) = (shared().await, unique("limited"));
    let client = QuotaEntity::client_id(Some(&name));
    let pair = QuotaEntity::user(Some(&name)).and(QuotaEntity::client_id(None));
    let (producing, busy) =
        (("producer_byte_rate", Some(1024.0)), ("request_percentage", Some(12.5)));
    admin
        .validate_only()
        .alter_quotas(&client, &[("consumer_byte_rate", Some(1.0))])
        .await
        .unwrap();
    admin.alter_quotas(&client, &[producing, busy]).await.unwrap();
    admin.alter_quotas(&pair, &[busy]).await.unwrap();
    let java = || kafka.admin().list(Listing::Quotas, &name);
    wait_until("both", || java().len() == 2);
    let expected = [
        format!("{{client-id={name}}} {{producer_byte_rate=1024.0, request_percentage=12.5}}"),
        format!("{{client-id=null, user={name}}} {{request_percentage=12.5}}"),
    ];
    assert_eq!(java(), expected);
    let ours = admin.list_quotas().await.unwrap();
    assert_eq!(
        (ours[&client]["producer_byte_rate"], ours[&client].len(), ours[&pair].len()),
        (1024.0, 2, 1)
    );
    assert!(pair.parts().eq([("client-id", None), ("user", Some(&*name))]));

    assert_refused(
        admin.alter_quotas(&client, &[("speed", Some(1.0))]).await,
        ErrorKind::Broker,
        "speed",
    );
    for entity in [client, pair] {
        admin.alter_quotas(&entity, &[(producing.0, None), (busy.0, None)]).await.unwrap();
    }
    wait_until("them to go", || java().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn java_logs_in_with_a_scram_credential_until_it_is_deleted() {
    let (kafka, user) = (secure_kafka(), unique("user"));
    let admin = connect(&kafka.bootstrap()).await;
    let listed = async |admin: &Admin| {
        let all = admin.list_scram_credentials().await.unwrap().into_iter();
        Vec::from_iter(all.filter(|it| it.user == user).map(|it| (it.mechanism, it.iterations)))
    };
    let java = || kafka.admin().list(Listing::ScramUsers, &user);
    for (mechanism, bits, iterations) in
        [(ScramMechanism::Sha256, 256, 4096), (ScramMechanism::Sha512, 512, 5000)]
    {
        admin.set_scram_credential(&user, mechanism, "s3cret", iterations).await.unwrap();
        wait_until("the user", || java() == [format!("{user} SCRAM_SHA_{bits} {iterations}")]);
        assert_eq!(listed(&admin).await, [(mechanism, iterations)]);
        let client = kafka.java().set("bootstrap.servers", kafka.bootstrap_for(Listener::Sasl));
        let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
        let client = client
            .set("security.protocol", "SASL_PLAINTEXT")
            .set("sasl.mechanism", format!("SCRAM-SHA-{bits}"))
            .set(
                "sasl.jaas.config",
                format!(r#"{module} required username="{user}" password="s3cret";"#),
            );
        assert!(client.consume(&kafka.topic("scram", 1)).is_empty());

        admin.delete_scram_credential(&user, mechanism).await.unwrap();
        wait_until("it to go", || java().is_empty());
        let again = admin.delete_scram_credential(&user, mechanism).await;
        assert_refused(again, ErrorKind::Broker, "RESOURCE_NOT_FOUND");
    }
    let weak = admin.set_scram_credential(&user, ScramMechanism::Sha256, "s3cret", 1).await;
    assert_refused(weak, ErrorKind::Usage, "4096");
}
