//! Amazon MSK's IAM authentication: a presigned request, sent under AWS_MSK_IAM or OAUTHBEARER.

mod credentials;
mod http_client;

use std::time::{Duration, SystemTime};

use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Map, Value};

use self::credentials::CredentialChain;
use super::refused;
use crate::client::config::{Secret, Settings};
use crate::client::{Error, SaslExchange, SaslFuture, SaslMechanism};

const ACTION: &str = "kafka-cluster:Connect";
const USER_AGENT: &str = concat!("kajaq/", env!("CARGO_PKG_VERSION"));

pub(super) struct MskIam(CredentialChain);

type Query = Vec<(String, String)>;

impl MskIam {
    pub(super) fn new(settings: &Settings) -> Self {
        Self(CredentialChain::new(settings.extras.jaas.clone()))
    }

    /// The token for OAUTHBEARER: a URL for the region's endpoint, in base64.
    pub(super) async fn token(&self, broker: &str) -> Result<Secret, Error> {
        let region = self.0.region(broker).await?;
        let host = format!("kafka.{region}.amazonaws.com");
        let query = self.presign(&host, &region).await?;
        let mut encoded = form_urlencoded::Serializer::new(String::new());
        encoded.extend_pairs(query).append_pair("User-Agent", USER_AGENT);
        let url = format!("https://{host}/?{}", encoded.finish());
        Ok(Secret::new(BASE64_URL_SAFE_NO_PAD.encode(url)))
    }

    /// The message of AWS_MSK_IAM: the query for the broker's own host, in JSON.
    async fn payload(&self, broker: &str) -> Result<String, Error> {
        let query = self.presign(broker, &self.0.region(broker).await?).await?;
        let fixed = [("version", "2020_10_22"), ("host", broker), ("user-agent", USER_AGENT)];
        let fields = query.iter().map(|(name, value)| (&**name, &**value)).chain(fixed);
        let fields: Map<_, _> =
            fields.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
        Ok(Value::Object(fields).to_string())
    }

    async fn presign(&self, host: &str, region: &str) -> Result<Query, Error> {
        let failed =
            |cause: &dyn std::fmt::Display| refused(format_args!("signing for MSK IAM: {cause}"));
        let identity = self.0.credentials(region).await?.into();
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(Duration::from_secs(900));
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name("kafka-cluster")
            .time(SystemTime::now())
            .settings(settings)
            .build()
            .map_err(|cause| failed(&cause))?;
        let url = format!("https://{host}/?Action={ACTION}");
        let signed = SignableRequest::new("GET", url, std::iter::empty(), SignableBody::Bytes(&[]))
            .and_then(|request| sign(request, &parameters.into()))
            .map_err(|cause| failed(&cause))?;
        let added = signed.output().params().iter().map(|(name, value)| (*name, &**value));
        let query = [("Action", ACTION)].into_iter().chain(added);
        Ok(query.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }
}

impl SaslMechanism for MskIam {
    fn name(&self) -> &str {
        "AWS_MSK_IAM"
    }

    fn authenticate<'a>(&'a self, mut broker: SaslExchange<'a>) -> SaslFuture<'a> {
        Box::pin(async move {
            let payload = self.payload(broker.host()).await?;
            broker.send(payload).await?;
            Ok(())
        })
    }
}
