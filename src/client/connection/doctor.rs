//! Connecting one step at a time, and reporting each.

use std::sync::Arc;

use kajaq_protocol::messages::metadata::{MetadataRequest, MetadataResponse};
use tokio::time::timeout;

use super::session::Session;
use super::{Environment, dial, negotiate};
use crate::client::config::Address;
use crate::client::{Config, Error, ErrorKind};

/// A certificate that expires within this many days gets a warning.
#[cfg(feature = "tls")]
const WARNING_DAYS: i64 = 14;

/// One line of `kajaq doctor`. It holds no secret.
#[doc(hidden)]
#[derive(Debug)]
#[non_exhaustive]
pub enum Check {
    /// The steps that follow are for this address.
    Address(String),
    Passed(&'static str, String),
    Warning(&'static str, String),
    Failed(&'static str, String),
}

impl Config {
    /// Tries every bootstrap server, then every broker that they advertise. It serves `kajaq doctor`,
    /// and is not a stable interface. The error is one of configuration.
    #[doc(hidden)]
    pub async fn diagnose(&self, mut report: impl FnMut(Check)) -> Result<(), Error> {
        let environment = Environment::new(self.resolve()?)?;
        let bootstrap = &environment.settings.bootstrap;
        let mut advertised = Vec::new();
        for address in bootstrap {
            report(Check::Address(format!("{address} (bootstrap server)")));
            let mut probe =
                Probe { environment: &environment, report: &mut report, is_advertised: false };
            for broker in probe.run(address).await.into_iter().flat_map(|metadata| metadata.brokers)
            {
                let broker = (broker.node_id, Address::advertised(broker.host, broker.port));
                if !advertised.contains(&broker) && !bootstrap.contains(&broker.1) {
                    advertised.push(broker);
                }
            }
        }
        for (id, address) in advertised {
            report(Check::Address(format!("{address} (advertised by broker {id})")));
            Probe { environment: &environment, report: &mut report, is_advertised: true }
                .run(&address)
                .await;
        }
        Ok(())
    }
}

struct Probe<'a> {
    environment: &'a Arc<Environment>,
    report: &'a mut dyn FnMut(Check),
    is_advertised: bool,
}

impl Probe<'_> {
    async fn run(&mut self, address: &Address) -> Option<MetadataResponse> {
        let environment = self.environment;
        let settings = &environment.settings;
        let fix = match self.is_advertised {
            true => {
                "clients must reach this address: change the broker's advertised.listeners, or the DNS and firewall"
            }
            false => {
                "check bootstrap.servers, the DNS and firewall, and that the broker is running"
            }
        };
        let unreachable = |cause| Error::new(ErrorKind::Connection, cause);

        let resolving = async { dial::resolve(address, settings).await.map_err(unreachable) };
        let targets = self.step("DNS", resolving, fix).await?;
        let found: Vec<_> = targets.iter().map(|target| target.ip().to_string()).collect();
        self.pass("DNS", found.join(", "));

        let connecting = async { dial::connect(&targets, settings).await.map_err(unreachable) };
        let tcp = self.step("TCP", connecting, fix).await?;
        self.pass(
            "TCP",
            tcp.peer_addr().map(|peer| format!("connected to {peer}")).unwrap_or_default(),
        );

        let host = dial::host_name(address, &tcp, settings).await;
        let (stream, chain) =
            self.step("TLS", environment.transport.secure(tcp, &host), "").await?;
        self.report_chain(&chain);

        let mut session =
            self.step("Kafka", Session::start(stream, host, Arc::clone(environment)), "").await?;
        self.pass("Kafka", format!("the broker offers {} APIs", session.versions.api_keys.len()));

        self.step("SASL", session.authenticate(), "").await?;
        if let Some(mechanism) = &environment.sasl {
            self.pass("SASL", format!("authenticated with {}", mechanism.name()));
        }

        let asking = async {
            let request = MetadataRequest { topics: Some(Vec::new()), ..Default::default() };
            session
                .exchange(&request, negotiate::<MetadataRequest>(&session.versions, i16::MAX)?)
                .await
        };
        // A SASL listener tells its versions to anyone, and hangs up on the next request.
        let fix = if settings.security.sasl {
            ""
        } else {
            "if this port expects SASL, set security.protocol"
        };
        let metadata = self.step("Metadata", asking, fix).await?;
        let brokers = metadata
            .brokers
            .iter()
            .map(|broker| Address::advertised(broker.host.clone(), broker.port).to_string());
        let cluster = metadata.cluster_id.as_deref().unwrap_or_default().escape_debug();
        self.pass(
            "Metadata",
            format!("cluster {cluster} advertises {}", Vec::from_iter(brokers).join(", ")),
        );
        Some(metadata)
    }

    /// Runs one step within the connection timeout, and reports its failure with `fix`.
    async fn step<T>(
        &mut self,
        name: &'static str,
        work: impl Future<Output = Result<T, Error>>,
        fix: &str,
    ) -> Option<T> {
        let limit = self.environment.settings.connect_timeout;
        let silent =
            |_| Err(Error::new(ErrorKind::Timeout, format_args!("no answer within {limit:?}")));
        let error = match timeout(limit, work).await.unwrap_or_else(silent) {
            Ok(result) => return Some(result),
            Err(error) => error.detail(Some(fix).filter(|fix| !fix.is_empty())),
        };
        (self.report)(Check::Failed(name, error.to_string()));
        None
    }

    fn report_chain(&mut self, chain: &[Vec<u8>]) {
        #[cfg(feature = "tls")]
        for (line, seconds_left) in chain.iter().filter_map(|der| crate::net::tls::summary(der)) {
            (self.report)(match seconds_left / 86_400 {
                ..WARNING_DAYS => Check::Warning(
                    "TLS",
                    format!("{line} (it expires within {WARNING_DAYS} days: renew it)"),
                ),
                _ => Check::Passed("TLS", line),
            });
        }
        if !chain.is_empty() && !self.environment.settings.check_hostname {
            let warning =
                "the host name is not checked (ssl.endpoint.identification.algorithm is off)";
            (self.report)(Check::Warning("TLS", warning.to_owned()));
        }
    }

    fn pass(&mut self, name: &'static str, detail: String) {
        (self.report)(Check::Passed(name, detail));
    }
}
