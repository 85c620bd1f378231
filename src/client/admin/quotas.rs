//! Client quotas.

use std::collections::BTreeMap;

use kajaq_protocol::messages::alter_client_quotas::{
    AlterClientQuotasRequest, EntityData, EntryData, OpData,
};
use kajaq_protocol::messages::describe_client_quotas::DescribeClientQuotasRequest;

use super::{Admin, check, only};
use crate::client::Error;

/// Whom a quota applies to. A name of `None` stands for all that have no quota of their own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[must_use]
pub struct QuotaEntity(BTreeMap<String, Option<String>>);

impl QuotaEntity {
    /// An authenticated user.
    pub fn user(name: Option<&str>) -> Self {
        Self::new("user", name)
    }

    /// The clients with a `client.id`.
    pub fn client_id(name: Option<&str>) -> Self {
        Self::new("client-id", name)
    }

    /// The connections from an address.
    pub fn ip(address: Option<&str>) -> Self {
        Self::new("ip", address)
    }

    /// Those that are both, as a user's clients with one id are.
    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Each part's type, which is `user`, `client-id` or `ip`, and its name.
    pub fn parts(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|(kind, name)| (kind.as_str(), name.as_deref()))
    }

    fn new(kind: &str, name: Option<&str>) -> Self {
        Self([(kind.to_owned(), name.map(str::to_owned))].into())
    }
}

impl Admin {
    /// Every quota that is set, by entity and then by name.
    pub async fn list_quotas(&self) -> Result<BTreeMap<QuotaEntity, BTreeMap<String, f64>>, Error> {
        let attempt = || async {
            let response =
                self.cluster.any().await?.call(&DescribeClientQuotasRequest::default()).await?;
            check(response.error_code, response.error_message.as_deref(), "listing quotas")?;
            Ok(response.entries.unwrap_or_default())
        };
        let entries = self.cluster.retry(attempt).await?.into_iter().map(|entry| {
            let parts = entry.entity.into_iter().map(|part| (part.entity_type, part.entity_name));
            let values = entry.values.into_iter().map(|quota| (quota.key, quota.value));
            (QuotaEntity(parts.collect()), values.collect())
        });
        Ok(entries.collect())
    }

    /// Sets quotas such as `producer_byte_rate`, or with `None` removes them.
    pub async fn alter_quotas(
        &self,
        entity: &QuotaEntity,
        changes: &[(&str, Option<f64>)],
    ) -> Result<(), Error> {
        self.alter_or_validate_quotas(entity, changes, false).await
    }

    pub(super) async fn alter_or_validate_quotas(
        &self,
        entity: &QuotaEntity,
        changes: &[(&str, Option<f64>)],
        validate_only: bool,
    ) -> Result<(), Error> {
        let what = format!("changing the quotas of {:?}", entity.0);
        let parts = entity
            .0
            .clone()
            .into_iter()
            .map(|(entity_type, entity_name)| EntityData { entity_type, entity_name });
        let ops = changes.iter().map(|&(key, value)| OpData {
            key: key.to_owned(),
            value: value.unwrap_or_default(),
            remove: value.is_none(),
        });
        let entries = vec![EntryData { entity: parts.collect(), ops: ops.collect() }];
        let request = AlterClientQuotasRequest { entries, validate_only };
        let attempt = || async {
            let result = only(self.call_controller(&request).await?.entries, &what)?;
            check(result.error_code, result.error_message.as_deref(), &what)
        };
        self.cluster.retry(attempt).await
    }
}
