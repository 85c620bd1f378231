//! GSSAPI against MIT's KDC and a real broker. Each case is a process, with its own environment.

use std::process::Command;

use kajaq_testcontainers::{Kafka, Kdc, Scratch, java_connects};

use super::doctor::{assert_says, doctor};

const SERVICES: [(&str, &str); 4] = [
    ("kafka", "aes256-cts-hmac-sha1-96"),
    ("small", "aes128-cts-hmac-sha1-96"),
    ("modern", "aes256-cts-hmac-sha384-192"),
    ("modest", "aes128-cts-hmac-sha256-128"),
];

#[test]
#[ignore = "needs MIT Kerberos; `.ci/full authentication` runs it"]
fn a_keytab_or_a_ticket_cache_authenticates() {
    let mut kdc = Kdc::start();
    let builder = Kafka::builder().property("connections.max.reauth.ms", 1000);
    let kafka = SERVICES
        .iter()
        .fold(builder, |builder, (service, etype)| kdc.listener(builder, service, etype))
        .start();
    let conf = kdc.path("krb5.conf");
    let file = |service: &str, rest: &str| {
        let brokers = kafka.listener(&service.to_uppercase());
        format!(
            "bootstrap.servers={brokers}\nsecurity.protocol=SASL_PLAINTEXT\nsasl.kerberos.service.name={service}\n{rest}"
        )
    };
    let run =
        |file: &str, cache: &str| doctor(file, &[("KRB5_CONFIG", &conf), ("KRB5CCNAME", cache)]);
    let passes =
        |file: &str, cache: &str| assert_says(&run(file, cache), 0, &["authenticated with GSSAPI"]);
    let keytab = |path: &str, principal: &str| {
        format!("sasl.kerberos.keytab={path}\nsasl.kerberos.principal={principal}")
    };
    let (app, absent) = ("app/host.test@KAJAQ.TEST", kdc.path("absent"));

    kdc.add(app, "+requires_preauth");
    let stale = kdc.export(app, "stale", "");
    kdc.export(app, "app", "");
    // The keytab now has two versions of each key, and only the second works.
    let current = kdc.export(app, "app", "");
    for (service, _) in SERVICES {
        passes(&file(service, &keytab(&current, "app/host.test")), &absent);
    }
    let login = "sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required refreshKrb5Config=true";
    let javas = file(
        "kafka",
        &format!("{login} useKeyTab=true storeKey=true keyTab=\"{current}\" principal=\"{app}\";"),
    );
    java_connects(&javas, &[("java.security.krb5.conf", &conf)]).unwrap();
    passes(&javas, &absent);

    let extra = Scratch::new("krb5");
    let defaults =
        extra.write("krb5.conf", format!("[libdefaults]\ndefault_keytab_name = FILE:{current}"));
    let confs = format!("{conf}:{}", defaults.display());
    let unnamed = file("kafka", &format!("{login} useKeyTab=true principal=\"{app}\";"));
    let outcome = doctor(&unnamed, &[("KRB5_CONFIG", &confs), ("KRB5CCNAME", &absent)]);
    assert_says(&outcome, 0, &["authenticated with GSSAPI"]);

    let cache = kdc.kinit(app, &current);
    passes(&file("kafka", ""), &format!("FILE:{cache}"));
    passes(
        &file("kafka", &format!("{login} useTicketCache=true ticketCache=\"{cache}\";")),
        &absent,
    );

    kdc.add("visitor@OTHER.TEST", "");
    let visitor = kdc.export("visitor@OTHER.TEST", "visitor", "-e aes256-cts-hmac-sha384-192");
    passes(&file("kafka", &keytab(&visitor, "visitor@OTHER.TEST")), &absent);

    let (topic, scratch) = (kafka.topic("kerberos", 1), Scratch::new("kerberos"));
    let mut produce = Command::new(env!("CARGO_BIN_EXE_kajaq"));
    produce
        .args(["produce", "-t", &topic, "-F"])
        .args([scratch.write("file", &javas), scratch.write("input", "a\nb\n")]);
    assert!(produce.env("KRB5_CONFIG", &conf).status().unwrap().success());
    assert_eq!(kafka.java().consume(&topic).len(), 2);

    let with_service =
        |name: &str| format!("{}\nsasl.kerberos.service.name={name}", keytab(&current, app));
    for (rest, cache, words) in [
        (keytab(&stale, app), &*absent, "export the keytab again"),
        (keytab(&current, "nobody"), &absent, "no AES key for nobody@KAJAQ.TEST"),
        (keytab(&conf, app), &absent, "it is not a keytab"),
        (
            with_service("unknown"),
            &absent,
            "unknown/localhost@KAJAQ.TEST: the KDC does not know this service",
        ),
        (with_service("small"), &absent, "the ticket was for small/localhost@KAJAQ.TEST"),
        (String::new(), &absent, "run kinit, or give a keytab"),
        (String::new(), "KEYRING:persistent:0", "only files are read"),
    ] {
        assert_says(&run(&file("kafka", &rest), cache), 1, &["FAIL  SASL", words]);
    }
    kdc.stop();
    assert_says(&run(&javas, &absent), 1, &["the KDC at 127.0.0.1"]);
}
