//! Our HTTP client under the AWS SDK, whose own compiles C.

use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;

use crate::net::http::header::{HeaderName, HeaderValue};
use crate::net::http::{self, Client, Request, Url};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Debug)]
pub(super) struct SdkHttpClient;

#[derive(Debug)]
struct Connector {
    timeout: Duration,
}

impl HttpClient for SdkHttpClient {
    fn http_connector(
        &self,
        settings: &HttpConnectorSettings,
        _: &RuntimeComponents,
    ) -> SharedHttpConnector {
        let timeout = settings.read_timeout().unwrap_or(Duration::from_secs(5));
        SharedHttpConnector::new(Connector { timeout })
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let timeout = self.timeout;
        HttpConnectorFuture::new(
            async move { send(request, timeout).await.map_err(ConnectorError::io) },
        )
    }
}

async fn send(original: HttpRequest, timeout: Duration) -> Result<HttpResponse, BoxError> {
    let url = Url::parse(original.uri())?;
    let options = http::Options { timeout, follow_redirects: false, ..Default::default() };
    let client = Client::new(&url, options);
    let mut request = Request::new(original.method().parse()?, url);
    for (name, value) in original.headers() {
        request.headers_mut().append(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
    }
    *request.body_mut() = original.body().bytes().map(|body| body.to_vec().into());
    let received = client.send(request).await.map_err(|error| error.to_string())?;
    let mut response =
        HttpResponse::new(received.status.as_u16().try_into()?, SdkBody::from(received.body));
    for (name, value) in &received.headers {
        response.headers_mut().try_append(name.to_string(), value.to_str()?.to_owned())?;
    }
    Ok(response)
}
