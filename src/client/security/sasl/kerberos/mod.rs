//! GSSAPI (RFC 4752): Kerberos from a keytab or a ticket cache.
//!
//! `krb5-gss` supplies the ciphers and the ASN.1. The exchanges are here because its own have no
//! ticket cache, no principal with a host in it, and no check of the KDC's nonce.

mod context;
mod files;
mod kdc;
mod krb5_conf;
mod ticket;

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::PathBuf;

use tokio::sync::Mutex;

use self::kdc::Kdc;
use self::krb5_conf::Krb5Conf;
use self::ticket::{Principal, Ticket};
use super::refused;
use crate::client::config::Settings;
use crate::client::{Error, SaslExchange, SaslFuture, SaslMechanism};

pub(super) struct Gssapi {
    service: String,
    principal: Option<String>,
    keytab: Option<PathBuf>,
    /// Whether the default keytab is used if none is named.
    uses_keytab: bool,
    /// Whether a ticket cache is tried before the keytab.
    uses_cache: bool,
    cache: Option<String>,
    /// Service tickets by broker host. Held while fetching one.
    tickets: Mutex<HashMap<String, Ticket>>,
}

impl Gssapi {
    pub(super) fn new(settings: &Settings) -> Self {
        let jaas = &settings.extras.jaas;
        let option = |name| jaas.get(name).map(str::to_owned);
        let uses_keytab = jaas.is_on("useKeyTab");
        let java_keytab = option("keyTab").filter(|_| uses_keytab).map(PathBuf::from);
        let keytab = java_keytab.or_else(|| settings.kerberos_keytab.clone());
        Self {
            service: option("serviceName").unwrap_or_else(|| settings.kerberos_service.clone()),
            principal: option("principal").or_else(|| settings.kerberos_principal.clone()),
            uses_cache: (keytab.is_none() && !uses_keytab) || jaas.is_on("useTicketCache"),
            keytab,
            uses_keytab,
            cache: option("ticketCache"),
            tickets: Mutex::default(),
        }
    }

    async fn run(&self, broker: SaslExchange<'_>) -> Result<(), Error> {
        let host = broker.host().to_owned();
        let ticket = {
            let mut tickets = self.tickets.lock().await;
            match tickets.get(&host).filter(|ticket| ticket.is_fresh()) {
                Some(ticket) => ticket.clone(),
                None => {
                    let ticket = self.fetch(&host).await?;
                    tickets.insert(host.clone(), ticket.clone());
                    ticket
                }
            }
        };
        let outcome = context::establish(&ticket, broker).await;
        if outcome.as_ref().is_err_and(|error| !error.is_retriable()) {
            // The broker may have a new key.
            self.tickets.lock().await.remove(&host);
        }
        outcome
    }

    /// Reads every file anew, so that a new keytab or a later `kinit` takes effect.
    async fn fetch(&self, host: &str) -> Result<Ticket, Error> {
        let conf = Krb5Conf::load();
        let kdc = Kdc::new(&conf);
        let principal =
            self.principal.as_ref().map(|name| Principal::parse(name, conf.default_realm()));
        let cached = self
            .uses_cache
            .then(|| files::cached_tgt(self.cache.as_deref(), &conf, principal.as_ref()));
        let keytab =
            self.keytab.clone().or_else(|| self.uses_keytab.then(|| conf.default_keytab()));
        let tgt = match (cached, &keytab) {
            (Some(Ok(tgt)), _) => tgt,
            (_, Some(keytab)) => {
                let (client, keys) = files::keytab(keytab, principal.as_ref())?;
                kdc.authenticate(&client, &keys).await?
            }
            (failed, None) => {
                return Err(failed.and_then(Result::err).unwrap_or_else(Error::closed));
            }
        };
        let host = host_name(host).await;
        let realm = conf.realm_of(&host).unwrap_or(&tgt.client.realm).to_owned();
        kdc.service_ticket(tgt, &Principal { names: vec![self.service.clone(), host], realm }).await
    }
}

impl SaslMechanism for Gssapi {
    fn name(&self) -> &str {
        "GSSAPI"
    }

    fn authenticate<'a>(&'a self, broker: SaslExchange<'a>) -> SaslFuture<'a> {
        Box::pin(async { Ok(self.run(broker).await.map_err(|error| error.context("Kerberos"))?) })
    }
}

/// As in Java, an IP address is looked up, since a principal holds a name, with no final dot.
async fn host_name(host: &str) -> String {
    let Ok(address) = host.parse::<IpAddr>() else {
        return host.trim_end_matches('.').to_lowercase();
    };
    let name = tokio::task::spawn_blocking(move || dns_lookup::lookup_addr(&address)).await;
    name.ok().and_then(Result::ok).unwrap_or_else(|| host.to_owned()).to_lowercase()
}

/// Runs the library on a peer's bytes, whose lengths it does not always check.
fn guarded<T>(work: impl FnOnce() -> krb5_gss::Result<T>) -> Result<T, Error> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.map_err(refused),
        Err(_) => Err(refused("a message is malformed")),
    }
}

#[cfg(test)]
#[tokio::test]
async fn an_absolute_host_name_loses_its_final_dot() {
    assert_eq!(host_name("Kafka-0.example.").await, "kafka-0.example");
}
