//! The unsigned tokens that a broker for development accepts.

use std::time::SystemTime;

use serde_json::{Map, Value, json};

use crate::client::config::{Secret, Settings};
use crate::net::oauth::signing_input;

/// A token with the claims of Java's JAAS options, or of librdkafka's `sasl.oauthbearer.config`.
pub(super) fn token(settings: &Settings) -> Secret {
    let jaas = &settings.extras.jaas;
    let option =
        |name| settings.oauth_config().find(|(key, _)| *key == name).map(|(_, value)| value);
    let mut claims = Map::new();
    let mut claim = |name: &str, value: Value| claims.insert(name.to_owned(), value);
    if let Some(principal) = option("principal") {
        claim(option("principalClaimName").unwrap_or("sub"), json!(principal));
    }
    if let Some(scope) = option("scope") {
        claim(option("scopeClaimName").unwrap_or("scope"), scope.split(',').collect());
    }
    for (name, text) in jaas.with_prefix("unsecuredLoginStringClaim_") {
        claim(name, json!(text));
    }
    for (name, number) in jaas.with_prefix("unsecuredLoginNumberClaim_") {
        claim(name, json!(number.parse::<f64>().ok()));
    }
    for (name, list) in jaas.with_prefix("unsecuredLoginListClaim_") {
        // The first character is the separator.
        let mut letters = list.chars();
        let items = letters.next().map(|separator| letters.as_str().split(separator));
        claim(name, items.into_iter().flatten().collect());
    }
    let lifetime = option("lifeSeconds").or(jaas.get("unsecuredLoginLifetimeSeconds"));
    let lifetime = lifetime.and_then(|seconds| seconds.parse().ok()).unwrap_or(3600.0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    claim("iat", json!(now));
    claim("exp", json!(now + lifetime));
    Secret::new(signing_input(&json!({"alg": "none"}), &claims.into()) + ".")
}
