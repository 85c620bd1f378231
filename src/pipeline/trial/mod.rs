//! Trying a pipeline out: `kajaq run --dry-run` and `kajaq test`.
//!
//! Both run the real processors on the real runtime. Only the inputs and the output are replaced,
//! and since the new inputs have no group, state stays in memory as it does for files.
//!
//! It is public for the binary alone, and is not part of the stable API.

mod compare;
mod dry_run;
mod feed;
mod suite;

use std::sync::Arc;

pub use self::dry_run::DryRun;
pub use self::suite::{Suite, Test};
use super::builder::{Builder, Findings};
use super::config::ConfigError;
use super::definition::Definition;
use super::delivery::Delivery;
use super::source::{Input, SourceConfig};
use super::topology::StateSettings;

/// Builds a pipeline that reads the sources which `replace` gives, and keeps nothing anywhere.
fn detach(
    mut builder: Builder,
    mut replace: impl FnMut(&Input) -> Arc<dyn SourceConfig>,
) -> Result<Definition, ConfigError> {
    let cluster = builder.inputs.iter().find_map(|input| input.source.kafka());
    for table in &mut builder.tables {
        let client = table.client.take().or_else(|| cluster.map(|kafka| kafka.client.clone()));
        table.client = client.map(|it| it.with_override("allow.auto.create.topics", false));
    }
    // Outside a group, each copy of an input would read all of it.
    let mut sites = Vec::new();
    for input in std::mem::take(&mut builder.inputs) {
        if !sites.contains(&input.site) {
            sites.push(input.site.clone());
            builder.inputs.push(Input { source: replace(&input), ..input });
        }
    }
    if builder.state.directory.take().is_some() {
        builder.state.memory = builder.state.memory.max(StateSettings::default().memory);
    }
    (builder.delivery, builder.http_address) = (Delivery::AtLeastOnce, None);
    // Dead letters need no cluster here.
    let (policy, _) = std::mem::take(&mut builder.policy);
    let mut findings = Findings::default();
    let definition = Definition { policy, ..builder.build(&mut findings) };
    match findings.errors.is_empty() {
        true => Ok(definition),
        false => Err(ConfigError { errors: findings.errors }),
    }
}
