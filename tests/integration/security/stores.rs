//! Keystores, encrypted keys and inline PEM, as keytool and OpenSSL write them, and their renewal.

use std::time::Duration;

use kajaq::client::{Admin, ErrorKind, Resource};
use kajaq_testcontainers::{DEADLINE, Listener, java_connects};

use super::{assert_known_as, assert_turned_away, load, secure_kafka};

/// Each `@` stands for the directory of the certificates.
fn file(properties: &str) -> String {
    let brokers = secure_kafka().bootstrap_for(Listener::MutualTls);
    let properties = properties.replace('@', &secure_kafka().certificates().path(""));
    format!("bootstrap.servers={brokers}\nsecurity.protocol=SSL\n{properties}\n")
}

#[tokio::test(flavor = "multi_thread")]
async fn jks_and_pkcs12_stores_work_as_they_do_for_java() {
    let files = secure_kafka().certificates();
    let export = "pkcs12 -export -in client.pem -inkey client.key -certfile ca.pem -name me -passout pass:secret";
    files.openssl(&format!("{export} -out modern.p12"));
    files.openssl(&format!("{export} -legacy -out legacy.p12"));
    files.keytool(
        "-importkeystore -srckeystore modern.p12 -srcstorepass secret -srcalias me -destkeystore key.jks \
         -deststoretype JKS -deststorepass sécret -destkeypass another",
    );
    for (name, kind) in [("trust.jks", "JKS"), ("trust.p12", "PKCS12")] {
        files.keytool(&format!(
            "-importcert -file ca.pem -keystore {name} -storetype {kind} -storepass trusty"
        ));
    }
    let jks = "ssl.truststore.location=@trust.jks\nssl.keystore.location=@key.jks\nssl.keystore.password=s\\u00e9cret";
    let pkcs12 = "ssl.truststore.location=@trust.p12\nssl.truststore.password=trusty\nssl.keystore.password=secret";
    for properties in [
        format!("{jks}\nssl.key.password=another"),
        format!("{jks}\nssl.key.password=another\nssl.truststore.password=trusty"),
        format!("{pkcs12}\nssl.keystore.location=@modern.p12\nssl.keystore.type=PKCS12"),
        format!("{pkcs12}\nssl.keystore.location=@legacy.p12"),
    ] {
        java_connects(file(&properties), &[]).unwrap();
        assert_known_as(&load(file(&properties)), "CN=client").await;
    }

    let whole = std::fs::read(files.path("trust.jks")).unwrap();
    files.write("cut.jks", &whole[..whole.len() / 2]);
    for (properties, words) in [
        (jks.to_owned(), "key.jks: the key's password is wrong"),
        (
            format!("{jks}\nssl.truststore.password=hunter2"),
            "trust.jks: the store's password is wrong",
        ),
        (format!("{jks}\nssl.truststore.location=@cut.jks"), "cut.jks: the JKS file is damaged"),
        (format!("{pkcs12}\nssl.keystore.location=@trust.p12"), "ssl.keystore.location"),
    ] {
        assert!(java_connects(file(&properties), &[]).is_err());
        assert_turned_away(load(file(&properties)), ErrorKind::Config, words).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn encrypted_keys_work_in_every_form_that_openssl_writes() {
    for (user, arguments) in [
        ("client", "pkcs8 -topk8"),
        ("client", "pkcs8 -topk8 -v2 des3 -v2prf hmacWithSHA1"),
        ("client", "pkcs8 -topk8 -v1 PBE-SHA1-3DES"),
        ("client", "ec -aes128"),
        ("rsa", "rsa -traditional -des3"),
        ("rsa", "rsa -traditional -aes256"),
    ] {
        secure_kafka()
            .certificates()
            .openssl(&format!("{arguments} -in {user}.key -passout pass:a\\b -out secret.key"));
        let with = |password| {
            load(file(&format!(
                "ssl.ca.location=@ca.pem\nssl.certificate.location=@{user}.pem\nssl.key.location=@secret.key\n\
                 ssl.key.password={password}"
            )))
        };
        assert_known_as(&with(r"a\b"), &format!("CN={user}")).await;
        assert_turned_away(
            with("hunter2"),
            ErrorKind::Config,
            "secret.key: the key's password is wrong",
        )
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn inline_pem_and_a_version_1_client_certificate_work_as_they_do_for_java() {
    let files = secure_kafka().certificates();
    files.openssl("req -new -key client.key -subj /CN=old -out old.csr");
    files.openssl("x509 -req -in old.csr -CA ca.pem -CAkey ca.key -set_serial 7 -out old.pem");
    for line_break in [" \\\n  ", "\\n", "\\n\\\n"] {
        let pem = |name| files.read(name).trim().replace('\n', line_break);
        let file = file(&format!(
            "ssl.truststore.type=PEM\nssl.keystore.type=PEM\nssl.truststore.certificates={}\n\
             ssl.keystore.certificate.chain={}\nssl.keystore.key={}",
            pem("ca.pem"),
            pem("old.pem"),
            pem("client.key"),
        ));
        java_connects(&file, &[]).unwrap();
        assert_known_as(&load(file), "CN=old").await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_client_picks_up_a_renewed_certificate_and_survives_half_of_one() {
    let (kafka, files) = (secure_kafka(), secure_kafka().certificates());
    let topic = kafka.topic("renewal", 1);
    kafka.admin().deny("CN=rsa", "DESCRIBE_CONFIGS", "TOPIC", &topic);
    let install = |name: &str, kind: &str| {
        files.write(&format!("live.{kind}"), files.read(&format!("{name}.{kind}")))
    };
    install("client", "pem");
    install("client", "key");
    let properties = "ssl.ca.location=@ca.pem\nssl.certificate.location=@live.pem\nssl.key.location=@live.key\n\
                      connections.max.idle.ms=100";
    let admin = Admin::connect(&load(file(properties))).await.unwrap();
    let on_a_new_connection = async || {
        tokio::time::sleep(Duration::from_millis(300)).await;
        admin.describe_configs(Resource::Topic(&topic)).await
    };

    install("rsa", "pem");
    on_a_new_connection().await.unwrap();
    install("rsa", "key");
    let refused = async {
        loop {
            if let Err(error) = on_a_new_connection().await {
                return error.kind();
            }
        }
    };
    assert_eq!(tokio::time::timeout(DEADLINE, refused).await.unwrap(), ErrorKind::Authorization);
}
