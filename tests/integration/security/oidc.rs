//! Tokens from a real issuer, which a real broker checks against the issuer's keys.

use std::time::Duration;

use kajaq::client::{Admin, Config, ErrorKind, Producer, Record};
use kajaq_testcontainers::{Certificates, Issuer, Kafka, PASSWORD, java_connects};

use super::{assert_turned_away, load};

const LIFETIME: Duration = Duration::from_secs(10);

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Node.js; `.ci/full authentication` runs it"]
async fn tokens_are_fetched_cached_and_refreshed() {
    let mut issuer = Issuer::start(LIFETIME);
    let kafka =
        issuer.listener(Kafka::builder()).property("connections.max.reauth.ms", 3_600_000).start();
    let file = |path: &str, rest: &str| {
        let (brokers, url) = (kafka.listener("OIDC"), issuer.url(path));
        format!(
            "bootstrap.servers={brokers}\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n\
             sasl.oauthbearer.token.endpoint.url={url}\n{rest}"
        )
    };
    let client = |id: &str, secret: &str| {
        load(file(
            "/token",
            &format!(
                "sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id={id}\nsasl.oauthbearer.client.secret={secret}"
            ),
        ))
    };

    let package = "org.apache.kafka.common.security.oauthbearer";
    let javas = file(
        "/token",
        &format!(
            "sasl.login.callback.handler.class={package}.OAuthBearerLoginCallbackHandler\n\
         sasl.jaas.config={package}.OAuthBearerLoginModule required clientId=\"java\" clientSecret=\"{PASSWORD}\" scope=\"read\";"
        ),
    );
    Admin::connect(&load(&javas)).await.unwrap().list_topics().await.unwrap();
    assert_eq!(issuer.issued_to("java"), ["read"]);
    java_connects(
        &javas,
        &[("org.apache.kafka.sasl.oauthbearer.allowed.urls", &issuer.url("/token"))],
    )
    .unwrap();

    let error = Admin::connect(&client("intruder", "hunter2")).await.unwrap_err();
    assert!(!format!("{error:?}").contains("hunter2"));
    assert_turned_away(
        client("intruder", "hunter2"),
        ErrorKind::Authentication,
        "401 Unauthorized (invalid_client)",
    )
    .await;

    let keys = Certificates::generate();
    for (subject, path, grant) in [
        ("rsa", "/jwt-bearer", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
        ("client", "/token", "client_credentials"),
    ] {
        issuer.register(subject, &keys.path(&format!("{subject}.pem")));
        let signed_by = |key: &str| {
            load(file(
                path,
                &format!(
                    "sasl.oauthbearer.grant.type={grant}\nsasl.oauthbearer.assertion.claim.sub={subject}\n\
                 sasl.oauthbearer.assertion.private.key.file={}",
                    keys.path(&format!("{key}.key"))
                ),
            ))
        };
        Admin::connect(&signed_by(subject)).await.unwrap();
        assert_turned_away(signed_by("stranger"), ErrorKind::Authentication, "it answered 40")
            .await;
    }

    let steady = client("steady", PASSWORD);
    traffic_outlives_its_tokens(&kafka, &issuer, &steady).await;
    issuer.stop();
    let error = Admin::connect(&steady).await.unwrap_err();
    assert!(
        error.is_retriable() && error.to_string().contains("the token endpoint http://127.0.0.1"),
        "{error}"
    );
}

async fn traffic_outlives_its_tokens(kafka: &Kafka, issuer: &Issuer, config: &Config) {
    let (topic, started) = (kafka.topic("tokens", 1), tokio::time::Instant::now());
    let producer = Producer::connect(config).await.unwrap();
    let mut sent = 0;
    while started.elapsed() < LIFETIME.mul_f64(2.5) {
        producer.send(Record::new(&topic).value("x")).await.unwrap().await.unwrap();
        sent += 1;
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(kafka.kcat().consume(&topic).len(), sent);
    let (tokens, statistics) = (issuer.issued_to("steady").len(), producer.statistics());
    assert!(
        (3..=5).contains(&tokens) && statistics.reauthentications >= 2,
        "{tokens} tokens, {statistics:?}"
    );
}
