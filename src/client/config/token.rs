//! The callback for OAUTHBEARER.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

type TokenFuture = Pin<Box<dyn Future<Output = Result<String, String>> + Send>>;

/// The application's source of OAuth tokens.
#[derive(Clone)]
pub(crate) struct TokenCallback(pub(crate) Arc<dyn Fn() -> TokenFuture + Send + Sync>);

impl TokenCallback {
    pub(crate) fn new<F, E>(source: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: fmt::Display,
    {
        Self(Arc::new(move || {
            let token = source();
            Box::pin(async { token.await.map_err(|cause| cause.to_string()) })
        }))
    }
}

impl fmt::Debug for TokenCallback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("TokenCallback")
    }
}
