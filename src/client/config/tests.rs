use std::time::Duration;

use super::*;

fn with(properties: &[(&str, &str)]) -> Result<Arc<Settings>, Error> {
    let start = Config::new("broker");
    properties.iter().try_fold(start, |config, (name, value)| config.set(name, value))?.resolve()
}

fn refusal(properties: &[(&str, &str)]) -> String {
    let error = with(properties).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    error.to_string()
}

#[test]
fn typed_methods_and_properties_give_the_same_settings() {
    let typed = Config::new("broker")
        .client_id("c")
        .group_id("g")
        .offset_reset(OffsetReset::Earliest)
        .auto_commit(false)
        .acks(Acks::Leader)
        .compression(Compression::Lz4)
        .batch_size(4096)
        .linger(Duration::from_micros(500))
        .delivery_timeout(Duration::from_secs(7))
        .request_timeout(Duration::from_secs(2))
        .session_timeout(Duration::from_secs(9))
        .login(Login::ScramSha512, "me", "p\"w");
    let named = with(&[
        ("client.id", "c"),
        ("group.id", "g"),
        ("auto.offset.reset", "EARLIEST"),
        ("enable.auto.commit", "false"),
        ("acks", "1"),
        ("compression.type", "lz4"),
        ("batch.size", "4096"),
        ("linger.ms", "0.5"),
        ("topic.message.timeout.ms", "7000"),
        ("request.timeout.ms", " 2000 "),
        ("session.timeout.ms", "9000"),
        ("security.protocol", "SASL_PLAINTEXT"),
        ("sasl.mechanism", "SCRAM-SHA-512"),
        ("sasl.jaas.config", r#"a.ScramLoginModule required username='me' password="p\"w";"#),
    ])
    .unwrap();
    assert_eq!(format!("{:?}", typed.resolve().unwrap()), format!("{named:?}"));
    assert_eq!(named.password, typed.settings.password);
}

#[test]
fn an_unknown_property_suggests_the_nearest() {
    assert_eq!(
        refusal(&[("lingr.ms", "1")]),
        "unknown property `lingr.ms`; did you mean `linger.ms`?"
    );
    assert!(refusal(&[("GROUP_ID", "g")]).ends_with("did you mean `group.id`?"));
    assert!(refusal(&[("zzz", "g")]).ends_with("or librdkafka property"));
}

#[test]
fn a_bad_value_names_the_allowed_ones() {
    assert_eq!(refusal(&[("acks", "2")]), "acks cannot be \"2\": expected all, -1, 1, 0");
    assert!(refusal(&[("linger.ms", "NaN")]).ends_with("expected 0 to 900000"));
    let typed = Config::new("broker").linger(Duration::MAX).resolve().unwrap_err();
    assert!(typed.to_string().starts_with("queue.buffering.max.ms cannot be"));
}

#[test]
fn weak_acks_switch_idempotence_off_unless_it_was_asked_for() {
    assert!(with(&[]).unwrap().idempotent());
    for acks in ["0", "1"] {
        assert!(!with(&[("acks", acks)]).unwrap().idempotent());
        assert!(refusal(&[("acks", acks), ("enable.idempotence", "true")]).contains("acks=all"));
        assert!(refusal(&[("acks", acks), ("transactional.id", "t")]).contains("acks=all"));
    }
}

#[test]
fn socket_blocking_is_accepted() {
    let settings = with(&[("socket.blocking.max.ms", "1")]).unwrap();
    assert_eq!(format!("{settings:?}"), format!("{:?}", with(&[]).unwrap()));
}

#[test]
fn what_would_change_safety_or_meaning_is_refused_with_its_reason() {
    for (name, value, reason) in [
        ("interceptor.classes", "com.example.Encrypt", "runs no Java classes"),
        ("partitioner.class", "com.example.DefaultPartitioner", "runs no Java classes"),
        ("sasl.login.callback.handler.class", "com.example.Vault", "runs no Java classes"),
        ("ssl.providers", "fips", "no cryptographic providers"),
        ("ssl.enabled.protocols", "TLSv1.1", "TLSv1.2"),
    ] {
        assert!(refusal(&[(name, value)]).contains(reason), "{name}");
    }
    assert!(refusal(&[("ssl.key.pasword", "x")]).ends_with("did you mean `ssl.key.password`?"));
}

#[test]
fn credentials_are_ignored_only_when_the_protocol_says_so() {
    let leftovers =
        [("ssl.ca.location", "ca.pem"), ("sasl.mechanism", "PLAIN"), ("sasl.password", "p")];
    assert!(refusal(&leftovers).contains("security.protocol"));
    let settings = with(&[&leftovers[..], &[("security.protocol", "PLAINTEXT")]].concat()).unwrap();
    assert_eq!(settings.mechanism, None);
}

#[test]
fn secrets_are_in_no_message() {
    let config = Config::new("broker").login(Login::Plain, "me", "hunter2");
    let shown = [
        format!("{config:?}"),
        refusal(&[("sasl.jaas.config", "M required password=\"hunter2\";")]),
        refusal(&[("basic.auth.user.info", "hunter2")]),
        format!(
            "{:?}",
            with(&[
                ("schema.registry.url", "http://me:hunter2@host"),
                ("ssl.key.password", "hunter2")
            ])
        ),
        refusal(&[("sasl.pasword", "hunter2")]),
        refusal(&[("sasl.password hunter2", "")]),
        refusal(&[("bootstrap.servers", "me:hunter2@broker:9092")]),
    ];
    assert!(shown.iter().all(|text| !text.contains("hunter2")), "{shown:?}");
}

#[test]
fn addresses_come_in_every_usual_form() {
    let settings = with(&[("bootstrap.servers", "a, SSL://b:1,[::1]:2,[::2],")]).unwrap();
    let shown: Vec<_> = settings.bootstrap.iter().map(Address::to_string).collect();
    assert_eq!(shown, ["a:9092", "b:1", "[::1]:2", "[::2]:9092"]);
    for bad in ["a:b", "a:70000", ":1", "a b:1", "::1"] {
        assert!(refusal(&[("bootstrap.servers", bad)]).contains("host:port"), "{bad}");
    }
}

#[cfg(feature = "oidc")]
fn with_oauth_options(options: &str) -> Settings {
    let entry = format!("a.OAuthBearerLoginModule required {options};");
    Config::default().set("sasl.jaas.config", &entry).unwrap().settings
}

#[cfg(feature = "oidc")]
#[test]
fn a_blank_scope_is_left_out_and_an_encoded_one_is_not_encoded_twice() {
    assert_eq!(with_oauth_options("scope=' '").scope(), None);
    let mut settings = with_oauth_options("scope='api%3A%2F%2Fa+b c'");
    assert_eq!(settings.scope().unwrap(), "api://a b c");
    settings.encode_credentials = true;
    assert_eq!(settings.scope().unwrap(), "api%3A%2F%2Fa+b c");
}

#[cfg(feature = "oidc")]
#[test]
fn the_certificate_for_an_issuer_may_be_pem_text() {
    let tls =
        with_oauth_options("ssl.keystore.certificate.chain=a ssl.keystore.key=b").issuer_tls();
    let names = [tls.certificate, tls.key].map(|material| material.unwrap().setting);
    assert_eq!(names, ["ssl.keystore.certificate.chain", "ssl.keystore.key"]);
}
