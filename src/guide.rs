//! The manual's pages about the client library. The rest is in the repository's `docs/`.

/// Makes a module of each page. A link's first definition counts, so these replace the page's own,
/// which name files.
macro_rules! guides {
    ($($(#[$condition:meta])* $name:ident: $file:literal, $summary:literal;)*) => {$(
        $(#[$condition])*
        #[doc = $summary]
        #[doc = ""]
        #[doc = "[admin]: crate::guide::admin"]
        #[doc = "[client]: crate::guide::client"]
        #[doc = "[consumer]: crate::guide::consumer"]
        #[doc = "[features]: crate#features"]
        #[doc = "[producer]: crate::guide::producer"]
        #[doc = "[properties]: crate::guide::properties"]
        #[doc = "[rust-rdkafka]: crate::guide::rust_rdkafka"]
        #[doc = "[security]: crate::guide::security"]
        #[doc = "[share-groups]: crate::guide::share_groups"]
        #[doc = ""]
        #[doc = include_str!(concat!("../docs/", $file))]
        pub mod $name {}
    )*};
}

guides! {
    client: "guides/client.md", "Installing, configuration, connecting, runtimes, errors and statistics.";
    producer: "guides/producer.md", "Sending, batching, failures and transactions.";
    consumer: "guides/consumer.md", "Reading, committing, concurrent handling and groups.";
    share_groups: "guides/share-groups.md", "Reading a topic as a queue.";
    admin: "guides/admin.md", "Topics, configurations, groups, replicas and access.";
    #[cfg(feature = "mock")]
    mock: "guides/mock.md", "A cluster in memory that tests can break.";
    security: "guides/security.md", "TLS and SASL.";
    properties: "reference/properties.md", "Every property, with its default.";
    rust_rdkafka: "guides/rust-rdkafka.md", "Each call of rust-rdkafka, and what takes its place.";
}

/// The other pages that have Rust in them, only to make doctests of it.
#[cfg(doctest)]
mod examples {
    #[doc = include_str!("../README.md")]
    mod readme {}

    #[cfg(feature = "jq")]
    #[doc = include_str!("../docs/reference/jq.md")]
    mod jq {}

    #[cfg(feature = "pipeline")]
    #[doc = include_str!("../docs/reference/pipelines.md")]
    mod pipelines {}

    #[doc = include_str!("../docs/internals/testing.md")]
    mod testing {}
}
