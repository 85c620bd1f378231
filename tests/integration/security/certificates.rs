//! Which broker certificates are trusted. Java's client is asked the same of each.

use kajaq::client::{Admin, ErrorKind};
use kajaq_testcontainers::{Certificates, Kafka, java_connects};

use super::load;

const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const NAMED: &str = "subjectAltName=DNS:localhost";
const CA: &str = "basicConstraints=critical,CA:TRUE";

/// `NAME.both` holds the key, then the chain without its root.
struct Issuing(Certificates);

impl Issuing {
    fn self_signed(&self, name: &str, subject: &str, options: &str) {
        let arguments = format!(
            "req -x509 -newkey {P256} -nodes -keyout {name}.key -out {name}.pem -subj /CN={subject} {options}"
        );
        self.0.openssl(arguments.trim());
        self.bundle(name, "");
    }

    /// With no extensions, OpenSSL 3.0 makes version 1.
    fn signed(&self, name: &str, subject: &str, issuer: &str, extensions: &str, options: &str) {
        let key = if name.contains("rsa") { "rsa:2048" } else { P256 };
        self.0.openssl(&format!(
            "req -newkey {key} -nodes -keyout {name}.key -subj /CN={subject} -out request"
        ));
        self.0.write("extensions", extensions);
        let file = if extensions.is_empty() { "" } else { " -extfile extensions" };
        let arguments = format!(
            "x509 -req -in request -CA {issuer}.pem -CAkey {issuer}.key -CAcreateserial -out {name}.pem{file} {options}"
        );
        self.0.openssl(arguments.trim());
        self.bundle(
            name,
            &if issuer == "ca" { String::new() } else { self.0.read(&format!("{issuer}.pem")) },
        );
    }

    fn bundle(&self, name: &str, issuers: &str) {
        let own = ["key", "pem"].map(|kind| self.0.read(&format!("{name}.{kind}"))).concat();
        self.0.write(&format!("{name}.both"), own + issuers);
    }

    fn revoke(&self, name: &str) {
        self.0.write("index", "");
        self.0.write("number", "01");
        self.0.write("ca.cnf", "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\ndefault_crl_days=9");
        for action in [&format!("-revoke {name}.pem"), "-gencrl -out crl.pem"] {
            self.0.openssl(&format!("ca -config ca.cnf -cert ca.pem -keyfile ca.key {action}"));
        }
    }
}

fn issue() -> Certificates {
    let issuing = Issuing(Certificates::generate());
    issuing.self_signed("own", "localhost", "");
    issuing.self_signed("twin", "localhost", "");
    issuing.self_signed("twinca", "ca", "");
    issuing.self_signed("notca", "notca", "-addext basicConstraints=CA:FALSE -config /dev/null");
    issuing.signed("middle", "middle", "ca", CA, "");
    issuing.signed(
        "fenced",
        "fenced",
        "ca",
        &format!("{CA}\nnameConstraints=critical,permitted;DNS:example.com"),
        "",
    );
    for (name, issuer, extensions, options) in [
        ("v1", "ca", "", ""),
        ("v1rsa", "ca", "", ""),
        ("v1deep", "middle", "", ""),
        ("v1forged", "client", "", ""),
        ("v1expired", "ca", "", "-days -1"),
        ("v1sha1", "ca", "", "-sha1"),
        ("v1fenced", "fenced", "", ""),
        ("v1ofleaf", "notca", "", ""),
        ("v3ofleaf", "notca", NAMED, ""),
        ("v3expired", "ca", NAMED, "-days -1"),
        ("revoked", "ca", NAMED, ""),
        ("caflag", "ca", &format!("{CA}\n{NAMED}"), ""),
        ("unnamed", "ca", "extendedKeyUsage=serverAuth", ""),
        ("forclients", "ca", "extendedKeyUsage=clientAuth", ""),
        ("elsewhere", "ca", &format!("{CA}\nsubjectAltName=DNS:elsewhere.invalid"), ""),
    ] {
        issuing.signed(name, "localhost", issuer, extensions, options);
    }
    issuing.revoke("revoked");
    issuing.0
}

#[derive(Clone, Copy)]
enum Verdict {
    Trusted,
    Refused(&'static str),
    /// Java trusts it, or has no such setting.
    RefusedByUs(&'static str),
}

#[tokio::test(flavor = "multi_thread")]
async fn trust_is_as_wide_as_javas_where_that_is_sound_and_never_wider() {
    use Verdict::*;
    let files = issue();
    let crl = format!("ssl.crl.location={}", files.path("crl.pem"));
    let cases = [
        ("own", "own", "", Trusted),
        ("own", "twin", "", Refused("no trusted CA has signed \"CN=localhost\"")),
        ("own", "ca", "ssl.endpoint.identification.algorithm=", Refused("not trusted")),
        ("forclients", "forclients", "", Trusted),
        ("forclients", "ca", "", Refused("extendedKeyUsage=serverAuth")),
        ("v1", "ca", "", Trusted),
        ("v1", "v1", "", Trusted),
        ("v1", "other-ca", "", Refused("not trusted")),
        ("v1", "twinca", "", Refused("not trusted")),
        ("v1", "ca", "by address", Refused("is valid for localhost, not for 127.0.0.1")),
        ("v1", "ca", "ssl.cipher.suites=TLS_CHACHA20_POLY1305_SHA256", Trusted),
        ("v1rsa", "ca", "ssl.enabled.protocols=TLSv1.2", Trusted),
        ("v1deep", "ca", "", Trusted),
        ("v1forged", "ca", "", Refused("not trusted")),
        ("v1expired", "ca", "", Refused("expired on")),
        ("v1sha1", "ca", "", RefusedByUs("issue it again with `openssl x509 -req -sha256`")),
        (
            "v1fenced",
            "ca",
            "",
            RefusedByUs("\"CN=fenced\" (issued by \"CN=ca\") has name constraints"),
        ),
        ("v1ofleaf", "notca", "", Refused("not trusted")),
        ("v3ofleaf", "notca", "", Refused("not trusted")),
        ("v3expired", "ca", "", Refused("expired on")),
        ("revoked", "ca", "", Trusted),
        ("revoked", "ca", &crl, RefusedByUs("has been revoked")),
        ("broker", "ca", &crl, Trusted),
        ("broker", "ca", "ssl.enabled.protocols=TLSv1.3", Refused("no TLS version")),
        ("caflag", "ca", "", Trusted),
        ("unnamed", "ca", "", Trusted),
        ("elsewhere", "ca", "", Refused("is valid for elsewhere.invalid, not for localhost")),
    ];
    let mut listeners: Vec<_> = cases.iter().map(|(name, ..)| *name).collect();
    listeners.dedup();
    let builder = Kafka::builder()
        .property("num.network.threads", 1)
        .property("ssl.keystore.type", "PEM")
        .property("listener.name.broker.ssl.enabled.protocols", "TLSv1.2");
    let builder = listeners.iter().fold(builder, |builder, name| {
        let keystore = format!("listener.name.{name}.ssl.keystore.location");
        builder
            .listener(&name.to_uppercase(), "SSL")
            .property(&keystore, files.path(&format!("{name}.both")))
    });
    let kafka = builder.start();

    let mut wrong = Vec::new();
    for (name, trusted, more, verdict) in cases {
        let (mut address, mut line) = (kafka.listener(&name.to_uppercase()), more);
        if more == "by address" {
            (address, line) = (address.replace("localhost", "127.0.0.1"), "");
        }
        let truststore = files.path(&format!("{trusted}.pem"));
        let file = format!(
            "bootstrap.servers={address}\nsecurity.protocol=SSL\nssl.truststore.type=PEM\n\
             ssl.truststore.location={truststore}\n{line}"
        );
        let (ours, javas) = (Admin::connect(&load(&file)).await, java_connects(&file, &[]));
        let case = format!(
            "{name} under {trusted} {more}: {:?}, and Java: {javas:?}",
            ours.as_ref().err()
        );
        let is_right = match (verdict, ours) {
            (Trusted, ours) => ours.is_ok() && javas.is_ok(),
            (Refused(words) | RefusedByUs(words), Err(error)) => {
                let is_named = error.kind() == ErrorKind::Tls && error.to_string().contains(words);
                is_named && (javas.is_err() || matches!(verdict, RefusedByUs(_)))
            }
            _ => false,
        };
        wrong.extend((!is_right).then_some(case));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
