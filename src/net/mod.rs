//! TLS, HTTP and OAuth. Nothing here knows of Kafka.

#[cfg(feature = "http")]
#[allow(dead_code, unused_imports, reason = "each feature of the crate uses a part of it")]
pub(crate) mod http;
#[cfg(feature = "oidc")]
pub(crate) mod oauth;
#[cfg(feature = "tls")]
pub(crate) mod tls;
#[cfg_attr(
    not(feature = "keystores"),
    allow(dead_code, reason = "only TLS and its stores read them")
)]
mod tls_options;

pub(crate) use self::tls_options::{Material, TlsOptions, TlsVersion};
