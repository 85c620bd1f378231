//! MIT Kerberos, from conda-forge.

use std::path::PathBuf;
use std::process::Command;

use super::launch;
use crate::ports::Port;
use crate::process::run;
use crate::tools::conda_forge;
use crate::{Builder, Process, Scratch};

/// The brokers' realm, and one that it trusts.
const REALMS: [&str; 2] = ["KAJAQ.TEST", "OTHER.TEST"];
const ETYPES: &str = "aes256-cts-hmac-sha1-96:normal aes128-cts-hmac-sha1-96:normal \
    aes256-cts-hmac-sha384-192:normal aes128-cts-hmac-sha256-128:normal";

/// A KDC for `KAJAQ.TEST`, the default realm, and for `OTHER.TEST`, whose users may enter the first.
#[derive(Debug)]
pub struct Kdc {
    process: Option<Process>,
    programs: PathBuf,
    _port: Port,
    directory: Scratch,
}

impl Kdc {
    /// Starts it, with no users yet.
    pub fn start() -> Self {
        let programs = conda_forge("krb5", "krb5", "MIT Kerberos");
        let (port, directory) = (Port::reserve(), Scratch::new("kdc"));
        let (address, root) = (port.address(), directory.path().display());
        let realms = REALMS.map(|realm| {
            format!(
                "{realm} = {{\nkdc = {address}\ndatabase_name = {root}/{realm}\n\
                 key_stash_file = {root}/{realm}.stash\nsupported_enctypes = {ETYPES}\n}}\n"
            )
        });
        let conf = format!(
            "[libdefaults]\ndefault_realm = KAJAQ.TEST\ndns_lookup_kdc = false\ndns_lookup_realm = false\n\
             udp_preference_limit = 1\n[domain_realm]\nlocalhost = KAJAQ.TEST\n\
             [kdcdefaults]\nkdc_listen = {address}\nkdc_tcp_listen = {address}\n\
             [logging]\nkdc = STDERR\n[realms]\n{}",
            realms.concat()
        );
        directory.write("krb5.conf", conf);
        let mut kdc = Self { process: None, programs, _port: port, directory };
        for realm in REALMS {
            run(kdc.command("sbin/kdb5_util").args(["-r", realm, "-P", "master", "create", "-s"]));
            kdc.admin(realm, "addprinc -pw shared krbtgt/KAJAQ.TEST@OTHER.TEST");
        }
        let mut command = kdc.command("sbin/krb5kdc");
        command.args(["-n", "-r", REALMS[0], "-r", REALMS[1]]);
        kdc.process = Some(launch("the KDC", &mut command, &kdc.directory, "commencing operation"));
        kdc
    }

    /// The path of `krb5.conf`, or of another file in its directory.
    pub fn path(&self, file: &str) -> String {
        self.directory.path().join(file).display().to_string()
    }

    /// Creates `principal`, which includes its realm, with kadmin's `options`.
    pub fn add(&self, principal: &str, options: &str) {
        self.admin(realm(principal), &format!("addprinc -randkey {options} {principal}"));
    }

    /// Gives `principal` new keys, adds them to the keytab `file`, and returns its path.
    pub fn export(&self, principal: &str, file: &str, options: &str) -> String {
        self.admin(
            realm(principal),
            &format!("ktadd -k {} {options} {principal}", self.path(file)),
        );
        self.path(file)
    }

    /// Runs `kinit` with a keytab, and returns the path of the ticket cache.
    pub fn kinit(&self, principal: &str, keytab: &str) -> String {
        let cache = format!("{keytab}.cache");
        run(self.command("bin/kinit").args(["-k", "-t", keytab, "-c", &cache, principal]));
        cache
    }

    /// Adds a GSSAPI listener whose principal is `SERVICE/localhost`, and which is named for it in
    /// upper case. `etype` is that of its key and of its session keys.
    pub fn listener(&self, builder: Builder, service: &str, etype: &str) -> Builder {
        let principal = format!("{service}/localhost@KAJAQ.TEST");
        self.add(&principal, "");
        let keytab = self.export(&principal, service, &format!("-e {etype}"));
        self.admin(REALMS[0], &format!("setstr {principal} session_enctypes {etype}"));
        let login = format!(
            "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true \
             isInitiator=false keyTab=\"{keytab}\" principal=\"{principal}\";"
        );
        let own = |name: &str| format!("listener.name.{service}.{name}");
        builder
            .listener(&service.to_uppercase(), "SASL_PLAINTEXT")
            .system_property("java.security.krb5.conf", &self.path("krb5.conf"))
            .property(&own("sasl.enabled.mechanisms"), "GSSAPI")
            .property(&own("gssapi.sasl.jaas.config"), login)
            .property(&own("sasl.kerberos.service.name"), service)
            .property("sasl.kerberos.principal.to.local.rules", "RULE:[1:$1],RULE:[2:$1]")
    }

    /// Kills it.
    pub fn stop(&mut self) {
        self.process = None;
    }

    fn admin(&self, realm: &str, query: &str) {
        run(self.command("sbin/kadmin.local").args(["-r", realm]).args(query.split_whitespace()));
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command
            .envs(["KRB5_CONFIG", "KRB5_KDC_PROFILE"].map(|name| (name, self.path("krb5.conf"))));
        command
    }
}

fn realm(principal: &str) -> &str {
    principal.rsplit('@').next().unwrap_or_default()
}
