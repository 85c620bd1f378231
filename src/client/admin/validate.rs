//! Having the cluster check a change without making it.

use super::{Admin, ConfigChange, NewTopic, QuotaEntity, Resource};
use crate::client::Error;

/// The changes that Kafka can check without making them, from [`Admin::validate_only`].
///
/// Each method gives the errors that the [`Admin`] method of the same name would.
#[derive(Clone, Copy, Debug)]
pub struct ValidateOnly<'a>(&'a Admin);

impl Admin {
    /// Has changes checked by the cluster, and not made.
    pub fn validate_only(&self) -> ValidateOnly<'_> {
        ValidateOnly(self)
    }
}

impl ValidateOnly<'_> {
    /// Checks [`Admin::create_topics`].
    #[must_use]
    pub async fn create_topics(self, topics: &[NewTopic]) -> Vec<Result<(), Error>> {
        self.0.create_or_validate(topics, true).await
    }

    /// Checks [`Admin::grow_topics`].
    #[must_use]
    pub async fn grow_topics(self, totals: &[(&str, i32)]) -> Vec<Result<(), Error>> {
        self.0.grow_or_validate(totals, true).await
    }

    /// Checks [`Admin::alter_configs`].
    pub async fn alter_configs(
        self,
        resource: Resource<'_>,
        changes: &[ConfigChange],
    ) -> Result<(), Error> {
        self.0.alter_or_validate_configs(resource, changes, true).await
    }

    /// Checks [`Admin::alter_quotas`].
    pub async fn alter_quotas(
        self,
        entity: &QuotaEntity,
        changes: &[(&str, Option<f64>)],
    ) -> Result<(), Error> {
        self.0.alter_or_validate_quotas(entity, changes, true).await
    }
}
