//! TLS and mutual TLS.

use kajaq::client::{Admin, Config, ErrorKind, Login};
use kajaq_testcontainers::{Listener, PASSWORD, USER};

use super::{assert_hinted, assert_known_as, assert_turned_away, config, secure_kafka, with};

fn file(name: &str) -> String {
    secure_kafka().certificates().path(name)
}

pub(super) fn trusting(listener: Listener) -> Config {
    config(listener).tls_authority(file("ca.pem"))
}

#[tokio::test(flavor = "multi_thread")]
async fn both_tls_versions_work_by_address_and_by_name() {
    for listener in [Listener::Tls, Listener::Tls12] {
        assert_known_as(&trusting(listener), "ANONYMOUS").await;
        let by_name = secure_kafka().bootstrap_for(listener).replace("127.0.0.1", "localhost");
        Admin::connect(&Config::new(&by_name).tls_authority(file("ca.pem"))).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_untrusted_broker_is_refused() {
    for listener in [Listener::Tls, Listener::Tls12] {
        let other = config(listener).tls_authority(file("other-ca.pem"));
        let unnamed = with(other.clone(), &[("ssl.endpoint.identification.algorithm", "none")]);
        for config in [config(listener).tls(), other, unnamed] {
            assert_turned_away(config, ErrorKind::Tls, "not trusted: set ssl.ca.location").await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_certificate_for_another_host_is_refused_unless_the_check_is_off() {
    let misnamed = trusting(Listener::Misnamed);
    assert_turned_away(misnamed.clone(), ErrorKind::Tls, "elsewhere.invalid").await;
    let unchecked = with(misnamed, &[("ssl.endpoint.identification.algorithm", "none")]);
    assert_known_as(&unchecked, "ANONYMOUS").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_certificate_names_the_user_in_every_key_format() {
    let certificates = secure_kafka().certificates();
    certificates.openssl("ec -in client.key -out client.sec1");
    certificates.openssl("rsa -in rsa.key -traditional -out rsa.pkcs1");
    for (user, key) in [("client", "key"), ("client", "sec1"), ("rsa", "key"), ("rsa", "pkcs1")] {
        let (chain, key) = (file(&format!("{user}.pem")), file(&format!("{user}.{key}")));
        let config = trusting(Listener::MutualTls).tls_identity(chain, key);
        assert_known_as(&config, &format!("CN={user}")).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn certificates_come_as_text_or_under_javas_names() {
    let text = |name| std::fs::read_to_string(file(name)).unwrap().replace('\n', "\r\n");
    let (authority, chain, key) = (text("ca.pem"), text("client.pem"), text("client.key"));
    let (store, trust) = (file("client.both"), file("ca.pem"));
    for properties in [
        [("ssl.ca.pem", &*authority), ("ssl.certificate.pem", &chain), ("ssl.key.pem", &key)],
        [
            ("ssl.keystore.type", "PEM"),
            ("ssl.keystore.location", &store),
            ("ssl.truststore.location", &trust),
        ],
    ] {
        let config =
            with(with(config(Listener::MutualTls), &properties), &[("security.protocol", "SSL")]);
        assert!(!format!("{config:?}").contains("PRIVATE KEY"));
        assert_known_as(&config, "CN=client").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_or_untrusted_client_certificate_is_named() {
    let anonymous = trusting(Listener::MutualTls);
    let stranger = anonymous.clone().tls_identity(file("stranger.pem"), file("stranger.key"));
    // The broker's alert races with its hanging up, so one attempt shows little.
    for _ in 0..10 {
        for config in [&anonymous, &stranger] {
            assert_turned_away(config.clone(), ErrorKind::Tls, "ssl.certificate.location").await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn unusable_files_are_named_before_connecting() {
    secure_kafka()
        .certificates()
        .openssl("pkcs8 -topk8 -in client.key -passout pass:x -out locked.key");
    let identity = |chain, key| trusting(Listener::MutualTls).tls_identity(file(chain), file(key));
    for (config, words) in [
        (config(Listener::Tls).tls_authority(file("absent.pem")), "absent.pem"),
        (config(Listener::Tls).tls_authority(file("client.key")), "no valid PEM certificate"),
        (identity("client.pem", "client.pem"), "it holds no private key"),
        (identity("client.pem", "locked.key"), "no key password is set"),
        (identity("client.pem", "stranger.key"), "ssl.key"),
    ] {
        assert_turned_away(config, ErrorKind::Config, words).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_wrong_protocol_for_a_port_is_named() {
    assert_turned_away(config(Listener::Tls), ErrorKind::Protocol, "TLS").await;
    let plain = config(Listener::SaslTls).login(Login::Plain, USER, PASSWORD);
    assert_turned_away(plain, ErrorKind::Protocol, "TLS").await;
    let needless = Config::new(&secure_kafka().bootstrap()).tls_authority(file("ca.pem"));
    assert_hinted(needless, "if this port is plaintext").await;
    assert_hinted(trusting(Listener::SaslTls), "expects SASL").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn every_login_works_over_tls() {
    for login in [Login::Plain, Login::ScramSha256, Login::ScramSha512] {
        assert_known_as(&trusting(Listener::SaslTls).login(login, USER, PASSWORD), USER).await;
    }
}
