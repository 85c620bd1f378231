//! SASL's mechanisms, and reauthentication.

use std::convert::Infallible;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use kajaq::client::{Admin, Config, ErrorKind, Login};
use kajaq_testcontainers::{DEADLINE, Listener, PASSWORD, USER};

use super::{assert_hinted, assert_known_as, assert_turned_away, config, secure_kafka, with};

pub(super) const LOGINS: [Login; 3] = [Login::Plain, Login::ScramSha256, Login::ScramSha512];

/// An unsigned JWT, which is all that the test broker asks for.
pub(super) fn token(user: &str, seconds_left: f64) -> String {
    let expiry = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64() + seconds_left;
    let parts = [r#"{"alg":"none"}"#.to_owned(), format!(r#"{{"sub":"{user}","exp":{expiry}}}"#)];
    parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part) + ".").concat()
}

fn bearing(token: String) -> Config {
    config(Listener::Sasl).oauth(move || std::future::ready(Ok::<_, Infallible>(token.clone())))
}

/// Kafka 4 refuses a SCRAM reply that does not echo the combined nonce exactly.
#[tokio::test(flavor = "multi_thread")]
async fn every_login_names_the_user() {
    for login in LOGINS {
        assert_known_as(&config(Listener::Sasl).login(login, USER, PASSWORD), USER).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_password_or_user_fails_for_good_and_is_not_repeated_in_the_error() {
    for login in LOGINS {
        for (user, password) in [(USER, "hunter2"), ("nobody", PASSWORD)] {
            let config = config(Listener::Sasl).login(login, user, password);
            let error = Admin::connect(&config).await.unwrap_err();
            assert!(!format!("{error:?} {config:?}").contains(password));
            crate::admin::assert_refused(
                Err::<(), _>(error),
                ErrorKind::Authentication,
                "Authentication failed",
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn scram_carries_separators_and_non_ascii_passwords() {
    let (user, password) = ("a=b,c", " pä,ss=\"wörd\" ");
    secure_kafka().admin().add_scram_user(user, password);
    for login in [Login::ScramSha256, Login::ScramSha512] {
        let config = config(Listener::Sasl).login(login, user, password);
        let learned = async { while Admin::connect(&config).await.is_err() {} };
        tokio::time::timeout(DEADLINE, learned).await.unwrap();
        assert_known_as(&config, user).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_java_properties_file_logs_in() {
    let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
    let text = format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\n\
         sasl.jaas.config={module} required \\\n  username=\"{USER}\" \\\n  password=\"{PASSWORD}\";\n"
    );
    let directory = kajaq_testcontainers::Scratch::new("login");
    let config = config(Listener::Sasl).load(directory.write("client.properties", text)).unwrap();
    assert_known_as(&config, USER).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_from_a_callback_or_a_property_names_the_user() {
    assert_known_as(&bearing(token("called", 600.0)), "called").await;
    let properties = [
        ("security.protocol", "sasl_plaintext"),
        ("sasl.mechanisms", "OAUTHBEARER"),
        ("sasl.oauthbearer.token", &token("fixed", 600.0)),
        ("sasl.oauthbearer.extensions", "cluster=north,pool=7"),
    ];
    assert_known_as(&with(config(Listener::Sasl), &properties), "fixed").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_token_fails_for_good_and_a_failing_callback_does_not() {
    let refused = ErrorKind::Authentication;
    assert_turned_away(bearing(token("late", -60.0)), refused, "invalid_token").await;
    assert_turned_away(bearing("two\x01parts".to_owned()), refused, "control characters").await;
    let failing = config(Listener::Sasl).oauth(|| async { Err("the issuer is down") });
    let error = Admin::connect(&failing).await.unwrap_err();
    assert!(error.is_retriable() && error.to_string().contains("the issuer is down"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn sasl_on_only_one_side_is_named() {
    assert_hinted(config(Listener::Sasl), "expects SASL").await;
    let needless = Config::new(&secure_kafka().bootstrap()).login(Login::Plain, USER, PASSWORD);
    assert_turned_away(needless, ErrorKind::Authentication, "does not use SASL").await;
}
