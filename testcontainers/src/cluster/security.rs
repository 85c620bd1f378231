//! TLS and SASL listeners, and the certificates and credentials that go with them.

use std::process::Command;

use crate::Scratch;
use crate::process::run;

/// A user of PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
pub const USER: &str = "test";
/// The password of [`USER`].
pub const PASSWORD: &str = "open-sesame";

/// A listener of a cluster built with [`Builder::secure`](crate::Builder::secure).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listener {
    /// TLS, with a certificate for `127.0.0.1` and `localhost`.
    Tls,
    /// TLS 1.2 alone, with an RSA certificate for the same names.
    Tls12,
    /// TLS, with a trusted certificate for `elsewhere.invalid`.
    Misnamed,
    /// TLS that demands a client certificate.
    MutualTls,
    /// SASL without TLS: PLAIN, both SCRAMs, and OAUTHBEARER with unsigned tokens.
    Sasl,
    /// The same mechanisms over TLS.
    SaslTls,
}

impl Listener {
    /// Every one.
    pub const ALL: [Self; 6] =
        [Self::Tls, Self::Tls12, Self::Misnamed, Self::MutualTls, Self::Sasl, Self::SaslTls];

    /// Its name in the server's properties.
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_uppercase()
    }

    /// The value of `security.protocol` for it.
    pub fn protocol(self) -> &'static str {
        match self {
            Self::Sasl => "SASL_PLAINTEXT",
            Self::SaslTls => "SASL_SSL",
            _ => "SSL",
        }
    }
}

/// PEM files that are made anew for each cluster.
///
/// For each name there is a certificate `NAME.pem` and a PKCS#8 key `NAME.key`. `ca` signs `client`
/// (P-256), `rsa` and the brokers' certificates. `other-ca`, which no broker trusts, signs `stranger`.
#[derive(Debug)]
pub struct Certificates(Scratch);

impl Certificates {
    /// Makes a new set, which no running cluster trusts.
    pub fn generate() -> Self {
        const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve";
        const LOOPBACK: &str = "subjectAltName=IP:127.0.0.1,DNS:localhost";
        let certificates = Self(Scratch::new("certificates"));
        for authority in ["ca", "other-ca"] {
            let signer = format!("-signkey {authority}.key");
            certificates.issue(authority, P256, &signer, "basicConstraints=critical,CA:TRUE");
        }
        for (name, key, authority, extension) in [
            ("broker", P256, "ca", LOOPBACK),
            ("rsa", "rsa:2048", "ca", LOOPBACK),
            ("misnamed", P256, "ca", "subjectAltName=DNS:elsewhere.invalid"),
            ("client", P256, "ca", "extendedKeyUsage=clientAuth"),
            ("stranger", P256, "other-ca", "extendedKeyUsage=clientAuth"),
        ] {
            let signer = format!("-CA {authority}.pem -CAkey {authority}.key -CAcreateserial");
            certificates.issue(name, key, &signer, extension);
        }
        certificates
    }

    /// The path of a file such as `ca.pem` or `client.key`. `NAME.both` holds key and certificate.
    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    /// Runs `openssl` among the files, as to convert a key to another format.
    pub fn openssl(&self, arguments: &str) {
        run(Command::new("openssl").args(arguments.split(' ')).current_dir(self.0.path()));
    }

    /// Runs Java's `keytool` among the files.
    pub fn keytool(&self, arguments: &str) {
        let flags = crate::tools::LIGHT_JVM.map(|flag| format!("-J{flag}"));
        let mut command = Command::new("keytool");
        command.args(flags).args(arguments.split(' ')).arg("-noprompt");
        run(command.env("LC_ALL", "C.UTF-8").current_dir(self.0.path()));
    }

    /// Writes a file among the others.
    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        self.0.write(file, contents);
    }

    /// The text of one of the files.
    pub fn read(&self, file: &str) -> String {
        self.0.read(file)
    }

    fn issue(&self, name: &str, key: &str, signer: &str, extension: &str) {
        self.0.write("extensions", extension);
        self.openssl(&format!(
            "req -newkey {key} -nodes -keyout {name}.key -subj /CN={name} -out request"
        ));
        self.openssl(&format!(
            "x509 -req -in request {signer} -sha256 -days 30 -extfile extensions -out {name}.pem"
        ));
        let both = ["key", "pem"].map(|kind| self.0.read(&format!("{name}.{kind}"))).concat();
        self.0.write(&format!("{name}.both"), both);
    }

    /// The server properties that make the listeners work.
    pub(super) fn server_properties(&self) -> Vec<(String, String)> {
        const MECHANISMS: &str = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER";
        let mut properties = [
            ("ssl.keystore.type", "PEM".to_owned()),
            ("ssl.keystore.location", self.path("broker.both")),
            ("ssl.truststore.type", "PEM".to_owned()),
            ("ssl.truststore.location", self.path("ca.pem")),
            ("listener.name.tls12.ssl.keystore.location", self.path("rsa.both")),
            ("listener.name.tls12.ssl.enabled.protocols", "TLSv1.2".to_owned()),
            ("listener.name.misnamed.ssl.keystore.location", self.path("misnamed.both")),
            ("listener.name.mutualtls.ssl.client.auth", "required".to_owned()),
            ("sasl.enabled.mechanisms", MECHANISMS.to_owned()),
        ]
        .map(|(name, value)| (name.to_owned(), value))
        .to_vec();
        let plain = format!(r#"plain.PlainLoginModule required user_{USER}="{PASSWORD}""#);
        let scram = "scram.ScramLoginModule required";
        let bearer =
            r#"oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker""#;
        for listener in ["sasl", "sasltls"] {
            for (mechanism, module) in MECHANISMS.split(',').zip([&plain, scram, scram, bearer]) {
                let name = format!(
                    "listener.name.{listener}.{}.sasl.jaas.config",
                    mechanism.to_lowercase()
                );
                properties.push((name, format!("org.apache.kafka.common.security.{module};")));
            }
        }
        properties
    }
}

/// The arguments with which formatting adds the SCRAM user.
pub(super) fn scram_arguments() -> Vec<String> {
    let credential = |bits| format!("SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]");
    [256, 512].into_iter().flat_map(|bits| ["--add-scram".to_owned(), credential(bits)]).collect()
}
