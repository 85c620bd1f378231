//! Property files, judged by Java's client and librdkafka.

use kajaq::client::{Admin, Config, ErrorKind, SaslExchange, SaslFuture, SaslMechanism};
use kajaq_testcontainers::{
    Listener, PASSWORD, Scratch, USER, java_connects, java_properties, librdkafka_properties,
    wait_until,
};

use super::{assert_known_as, assert_turned_away, config, load, secure_kafka};

const SCRAM: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";

fn sasl_file(rest: &str) -> String {
    let brokers = secure_kafka().bootstrap_for(Listener::Sasl).replace(':', "\\:");
    format!(
        "bootstrap.servers={brokers}\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256\n{rest}\n"
    )
}

fn add_user(user: &str, password: &str) {
    secure_kafka().admin().add_scram_user(user, password);
    let quoted = password.replace('\\', r"\\\\").replace('"', r#"\\""#);
    let file = sasl_file(&format!(
        r#"sasl.jaas.config={SCRAM} required username="{user}" password="{quoted}";"#
    ));
    wait_until("the broker to know the user", || java_connects(&file, &[]).is_ok());
}

#[test]
fn every_property_of_both_clients_is_known_and_takes_its_default() {
    for (properties, fewest) in [(java_properties(), 130), (librdkafka_properties(), 180)] {
        assert!(properties.len() > fewest, "{}", properties.len());
        for (name, default) in properties {
            let outcome = Config::default().set(&name, default.as_deref().unwrap_or_default());
            assert!(outcome.is_ok(), "{}", outcome.unwrap_err());
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn javas_syntax_gives_the_credentials_that_it_gives_java() {
    add_user("escaped", r#"a\b"c"#);
    let secrets = Scratch::new("secrets");
    let provided = secrets.write("secrets.properties", "name : escaped\n");
    let password = r#"password="a\\\\b\\"c";"#;
    for entry in [
        format!(r#"sasl.jaas.config={SCRAM} required username=\"escaped\" {password}"#),
        format!(
            r#"sasl.jaas.config {SCRAM} required username\="esc\u0061ped" /* note */ {password}"#
        ),
        format!(
            "! caf\u{e9}\r\nsasl.jaas.config : {SCRAM} req\\\r\n\tuired username='escaped'\\\r\n  {password}"
        ),
        format!(
            "config.providers=file\nconfig.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider\n\
             sasl.jaas.config={SCRAM} required username=\"${{file:{}:name}}\" {password}",
            provided.display()
        ),
    ] {
        let latin_1: Vec<_> = sasl_file(&entry).chars().map(|letter| letter as u8).collect();
        java_connects(&latin_1, &[]).unwrap_or_else(|error| panic!("{entry}: {error}"));
        assert_known_as(&load(latin_1), "escaped").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backslash_in_librdkafkas_password_is_literal() {
    let password = r"a\\b\n\";
    add_user("literal", password);
    let file = sasl_file(&format!("sasl.password={password}\nsasl.username=literal"));
    assert_known_as(&load(file), "literal").await;
}

#[cfg(feature = "tls")]
#[tokio::test(flavor = "multi_thread")]
async fn the_files_that_hosted_services_suggest_connect() {
    let (brokers, ca) = (
        secure_kafka().bootstrap_for(Listener::SaslTls),
        secure_kafka().certificates().path("ca.pem"),
    );
    let confluent_cloud = format!(
        "bootstrap.servers={brokers}\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n\
         sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username='{USER}' password='{PASSWORD}';\n\
         client.dns.lookup=use_all_dns_ips\nsession.timeout.ms=45000\nacks=all\n\
         key.serializer=org.apache.kafka.common.serialization.StringSerializer\n\
         schema.registry.url=https://127.0.0.1:1\nbasic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=a:b\n\
         ssl.truststore.type=PEM\nssl.truststore.location={ca}\n"
    );
    java_connects(&confluent_cloud, &[]).unwrap();
    let event_hubs = format!(
        "metadata.broker.list={brokers}\nsecurity.protocol=SASL_SSL\nsasl.mechanisms=PLAIN\n\
         sasl.username={USER}\nsasl.password={PASSWORD}\nssl.ca.location={ca}\nsocket.keepalive.enable=true\n\
         metadata.max.age.ms=180000\nconnections.max.idle.ms=180000\napi.version.request=true\n\
         partitioner=murmur2\ncompression.level=3\nclient.dns.lookup=resolve_canonical_bootstrap_servers_only\n"
    );
    for file in [confluent_cloud, event_hubs] {
        assert_known_as(&load(file), USER).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[cfg(feature = "oidc")]
async fn unsigned_tokens_are_made_from_either_clients_properties() {
    let java = "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
                unsecuredLoginStringClaim_sub=\"developer\";";
    let librdkafka = "enable.sasl.oauthbearer.unsecure.jwt=true\nsasl.oauthbearer.config=principal=developer scope=a,b";
    for claims in [java, librdkafka] {
        assert_known_as(
            &load(sasl_file(&format!("sasl.mechanism=OAUTHBEARER\n{claims}"))),
            "developer",
        )
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_password_that_is_rotated_in_the_file_is_picked_up() {
    add_user("rotated", "second");
    let directory = Scratch::new("rotation");
    let write = |password| {
        directory.write(
            "client.properties",
            sasl_file(&format!("sasl.username=rotated\nsasl.password={password}")),
        )
    };
    let config = Config::default().load(write("first")).unwrap();
    let for_files = kajaq::files::Settings::load(Config::default(), write("first")).unwrap();
    assert_turned_away(config.clone(), ErrorKind::Authentication, "Authentication failed").await;
    write("second");
    Admin::connect(&for_files.config).await.unwrap();
    Admin::connect(&config).await.unwrap();
    let overridden = config.set("sasl.password", "third").unwrap();
    assert_turned_away(overridden, ErrorKind::Authentication, "Authentication failed").await;
}

struct OwnPlain(Option<&'static str>);

impl SaslMechanism for OwnPlain {
    fn name(&self) -> &str {
        "PLAIN"
    }

    fn authenticate<'a>(&'a self, mut broker: SaslExchange<'a>) -> SaslFuture<'a> {
        Box::pin(async move {
            assert_eq!(broker.host(), "127.0.0.1");
            broker.send(format!("\0{USER}\0{}", self.0.ok_or("the vault is down")?)).await?;
            Ok(())
        })
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_can_bring_its_own_mechanism() {
    let own = |password| config(Listener::Sasl).sasl(OwnPlain(password));
    assert_known_as(&own(Some(PASSWORD)), USER).await;
    assert_turned_away(own(Some("wrong")), ErrorKind::Authentication, "Authentication failed")
        .await;
    let error = Admin::connect(&own(None)).await.unwrap_err();
    assert!(
        error.is_retriable() && error.to_string().contains("SASL PLAIN: the vault is down"),
        "{error}"
    );
}
