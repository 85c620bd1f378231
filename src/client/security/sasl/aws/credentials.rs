//! The AWS SDK's credential chain, with the JAAS options of AWS's Java library.

use std::error::Error as _;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use regex_lite::Regex;
use tokio::sync::{Mutex, OnceCell};
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::super::refused;
use super::http_client::SdkHttpClient;
use crate::client::Error;
use crate::client::config::Jaas;

/// Credentials are replaced this long before they expire, and after this long if they never do.
const MARGIN: Duration = Duration::from_secs(300);

pub(super) struct CredentialChain {
    options: Jaas,
    default_region: OnceCell<String>,
    cached: Mutex<Option<(Credentials, SystemTime)>>,
}

impl CredentialChain {
    pub(super) fn new(options: Jaas) -> Self {
        Self { options, default_region: OnceCell::new(), cached: Mutex::default() }
    }

    /// The region in the broker's name, or else the SDK's default.
    pub(super) async fn region(&self, broker: &str) -> Result<String, Error> {
        if let Some(region) = region_in(broker) {
            return Ok(region.to_owned());
        }
        let find = async {
            let mut loader = aws_config::defaults(BehaviorVersion::latest())
                .http_client(SdkHttpClient)
                .no_credentials();
            if let Some(profile) = self.options.get("awsProfileName") {
                loader = loader.profile_name(profile);
            }
            let region = loader.load().await.region().map(Region::to_string);
            region.ok_or_else(|| {
                refused(format_args!("{broker} names no AWS region: set AWS_REGION"))
            })
        };
        self.default_region.get_or_try_init(|| quietly(find)).await.cloned()
    }

    pub(super) async fn credentials(&self, region: &str) -> Result<Credentials, Error> {
        let mut cached = self.cached.lock().await;
        let now = SystemTime::now();
        if let Some((credentials, _)) = cached.as_ref().filter(|(_, refresh_at)| now < *refresh_at)
        {
            return Ok(credentials.clone());
        }
        let credentials = match quietly(self.resolve(region)).await {
            Ok(credentials) => credentials,
            Err(error) => {
                let is_valid =
                    |(old, _): &&(Credentials, _)| old.expiry().is_none_or(|end| now < end);
                let error = explain(&error);
                let (old, _) = cached.as_ref().filter(is_valid).ok_or_else(|| error.clone())?;
                tracing::warn!("keeping the previous credentials: {error}");
                return Ok(old.clone());
            }
        };
        let refresh_at =
            credentials.expiry().map_or(now + MARGIN, |end| end.checked_sub(MARGIN).unwrap_or(end));
        Ok(cached.insert((credentials, refresh_at)).0.clone())
    }

    /// The chain is built anew each time, since it reads the profile files only once.
    async fn resolve(&self, region: &str) -> Result<Credentials, CredentialsError> {
        let option = |name| self.options.get(name);
        let region = Region::new(option("awsStsRegion").unwrap_or(region).to_owned());
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(SdkHttpClient)
            .region(region.clone());
        if let Some(profile) = option("awsProfileName") {
            // As in Java, a profile that is named comes before the environment's keys.
            let config = ProviderConfig::without_region().with_http_client(SdkHttpClient);
            let config = config.with_region(Some(region));
            let provider = aws_config::profile::ProfileFileCredentialsProvider::builder();
            loader = loader
                .credentials_provider(provider.configure(&config).profile_name(profile).build());
        }
        if let Some((id, key)) = option("awsRoleAccessKeyId").zip(option("awsRoleSecretAccessKey"))
        {
            let token = option("awsRoleSessionToken").map(str::to_owned);
            loader = loader.credentials_provider(Credentials::new(
                id,
                key,
                token,
                None,
                "sasl.jaas.config",
            ));
        }
        if self.options.is_on("awsShouldUseFips") {
            loader = loader.use_fips(true);
        }
        let config = loader.load().await;
        let Some(role) = option("awsRoleArn") else {
            let provider =
                config.credentials_provider().ok_or_else(CredentialsError::not_loaded_no_source)?;
            return provider.provide_credentials().await;
        };
        let mut provider = AssumeRoleProvider::builder(role)
            .configure(&config)
            .session_name(option("awsRoleSessionName").unwrap_or("kajaq"));
        if let Some(id) = option("awsRoleExternalId") {
            provider = provider.external_id(id);
        }
        provider.build().await.provide_credentials().await
    }
}

/// The SDK's own log lines can hold the responses that carry credentials.
fn quietly<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    Box::pin(work).with_subscriber(NoSubscriber::new())
}

fn explain(error: &CredentialsError) -> Error {
    if matches!(error, CredentialsError::CredentialsNotLoaded(_)) {
        // A metadata service that is slow to answer looks the same as one that is absent.
        return refused(
            "no AWS credentials were found in the environment, the profile, a web identity token, \
             the container or the instance",
        )
        .with_retriable(true);
    }
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    // A parser's error goes on to quote the line, which may hold a key.
    let causes: Vec<_> = causes.iter().filter_map(|cause| cause.lines().next()).collect();
    refused(format_args!("getting AWS credentials: {}", causes.join(": ")))
        .with_retriable(!matches!(error, CredentialsError::InvalidConfiguration(_)))
}

fn region_in(host: &str) -> Option<&str> {
    static REGION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.(?:amazonaws\.com|api\.aws|on\.aws)")
            .expect("the pattern is valid")
    });
    Some(REGION.captures(host)?.get(1)?.as_str())
}

#[test]
fn a_brokers_name_gives_its_region() {
    assert_eq!(region_in("b-1.orders.abc123.c2.kafka.eu-west-1.amazonaws.com"), Some("eu-west-1"));
    assert_eq!(
        region_in("boot-x.c1.kafka-serverless.us-gov-west-1.amazonaws.com"),
        Some("us-gov-west-1")
    );
    assert_eq!(region_in("b-1.my-own-1.example.com"), None);
}
