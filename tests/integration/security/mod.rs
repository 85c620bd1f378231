//! TLS and SASL on real listeners.

#[cfg(feature = "tls")]
mod certificates;
#[cfg(all(feature = "cli", feature = "tls"))]
mod doctor;
#[cfg(feature = "pipeline")]
mod http_mock;
#[cfg(all(feature = "cli", feature = "tls", feature = "kerberos"))]
mod kerberos;
#[cfg(all(feature = "cli", feature = "aws-msk-iam"))]
mod msk;
#[cfg(all(feature = "oidc", feature = "tls"))]
mod oidc;
mod properties;
#[cfg(feature = "pipeline")]
mod registry;
mod renewal;
mod sasl;
#[cfg(feature = "keystores")]
mod stores;
#[cfg(feature = "tls")]
mod tls;

use std::sync::LazyLock;
use std::time::Duration;

use kajaq::client::{Admin, Config, ErrorKind, NewTopic};
use kajaq_testcontainers::{Kafka, Listener, Scratch, unique};

use crate::admin::assert_refused;

/// How long a SASL session lasts.
const SESSION: Duration = Duration::from_secs(4);

/// A second broker for tests to share. It has every secure listener, checks access rights, and
/// creates topics on request.
pub(crate) fn secure_kafka() -> &'static Kafka {
    static KAFKA: LazyLock<Kafka> = LazyLock::new(|| {
        let builder = Kafka::builder().secure().authorizer().auto_create_topics();
        builder.property("connections.max.reauth.ms", SESSION.as_millis()).start()
    });
    &KAFKA
}

fn config(listener: Listener) -> Config {
    Config::new(&secure_kafka().bootstrap_for(listener))
}

/// The configuration that a properties file gives.
fn load(file: impl AsRef<[u8]>) -> Config {
    Config::default().load(Scratch::new("properties").write("client.properties", file)).unwrap()
}

fn with(config: Config, properties: &[(&str, &str)]) -> Config {
    properties.iter().fold(config, |config, (name, value)| config.set(name, value).unwrap())
}

/// Checks that the broker takes this client for `user`, by refusing that user one topic.
async fn assert_known_as(config: &Config, user: &str) {
    let (allowed, denied) = (unique("allowed"), secure_kafka().topic("denied", 1));
    secure_kafka().admin().deny(user, "DESCRIBE_CONFIGS", "TOPIC", &denied);
    let admin = Admin::connect(config).await.unwrap();
    admin.create_topic(&NewTopic::new(&allowed)).await.unwrap();
    assert!(secure_kafka().admin().topics().contains(&allowed));
    let read = admin.describe_configs(kajaq::client::Resource::Topic(&denied)).await;
    assert_refused(read, ErrorKind::Authorization, &denied);
}

/// Checks that connecting fails with an error that is not retried, and that names the cause.
async fn assert_turned_away(config: Config, kind: ErrorKind, words: &str) {
    assert_refused(Admin::connect(&config).await, kind, words);
}

/// Checks that connecting fails with a message that has `words` in it. The broker only hangs up,
/// as it does in an outage, so the error may be retriable.
async fn assert_hinted(config: Config, words: &str) {
    let error = Admin::connect(&config).await.unwrap_err();
    assert!(error.kind() != ErrorKind::Timeout && error.to_string().contains(words), "{error}");
}
