//! An OpenID Connect issuer: oauth2-mock-server, from npm.

use std::process::Command;
use std::time::Duration;

use super::{LOG, launch};
use crate::ports::Port;
use crate::process::run;
use crate::{Builder, PASSWORD, Process, Scratch, cache};

/// Signs tokens for any client id whose secret is [`PASSWORD`]. A token's subject is the id.
#[derive(Debug)]
pub struct Issuer {
    process: Option<Process>,
    port: Port,
    directory: Scratch,
}

impl Issuer {
    /// Starts an issuer whose tokens are valid for `lifetime`.
    pub fn start(lifetime: Duration) -> Self {
        let packages = cache::entry("oauth2-mock-server-8", |directory| {
            run(Command::new("npm")
                .args([
                    "install",
                    "--silent",
                    "--ignore-scripts",
                    "--prefix",
                    ".",
                    "oauth2-mock-server@8",
                ])
                .current_dir(directory));
            Ok(())
        });
        let (port, directory) = (Port::reserve(), Scratch::new("issuer"));
        std::os::unix::fs::symlink(
            packages.join("node_modules"),
            directory.path().join("node_modules"),
        )
        .expect("the directory is writable");
        let mut command = Command::new("node");
        command.arg(directory.write("issuer.mjs", include_str!("../../clients/issuer.mjs")));
        command.args([
            &port.address().port().to_string(),
            PASSWORD,
            &lifetime.as_secs().to_string(),
        ]);
        let process =
            launch("the issuer", command.current_dir(directory.path()), &directory, "listening");
        Self { process: Some(process), port, directory }
    }

    /// The URL of `/token` (client credentials), `/jwt-bearer` or `/jwks`.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.port.address())
    }

    /// Adds the listener `OIDC`, which checks tokens against this issuer's keys.
    pub fn listener(&self, builder: Builder) -> Builder {
        const PACKAGE: &str = "org.apache.kafka.common.security.oauthbearer";
        let own = |name: &str| format!("listener.name.oidc.{name}");
        builder
            .listener("OIDC", "SASL_PLAINTEXT")
            .system_property("org.apache.kafka.sasl.oauthbearer.allowed.urls", &self.url("/jwks"))
            .property(&own("sasl.enabled.mechanisms"), "OAUTHBEARER")
            .property(
                &own("oauthbearer.sasl.jaas.config"),
                format!("{PACKAGE}.OAuthBearerLoginModule required;"),
            )
            .property(
                &own("oauthbearer.sasl.server.callback.handler.class"),
                format!("{PACKAGE}.OAuthBearerValidatorCallbackHandler"),
            )
            .property("sasl.oauthbearer.jwks.endpoint.url", self.url("/jwks"))
            .property("sasl.oauthbearer.expected.audience", "kafka")
            .property("sasl.oauthbearer.expected.issuer", self.url(""))
            .property("sasl.oauthbearer.clock.skew.seconds", 0)
    }

    /// Accepts assertions for `subject` that the key of this PEM certificate has signed.
    pub fn register(&self, subject: &str, certificate: &str) {
        self.directory
            .write(&format!("{subject}.pem"), std::fs::read(certificate).expect("it exists"));
    }

    /// The scope of each token that `subject` has been given.
    pub fn issued_to(&self, subject: &str) -> Vec<String> {
        let (log, start) = (self.directory.read(LOG), format!("issued to {subject} with scope "));
        log.lines().filter_map(|line| line.strip_prefix(&start)).map(str::to_owned).collect()
    }

    /// Kills it.
    pub fn stop(&mut self) {
        self.process = None;
    }
}
