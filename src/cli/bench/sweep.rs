//! The combinations of settings that `--sweep` asks for.

use std::str::FromStr;

use kajaq::client::Config;

use crate::cli::Failure;

const MAX_VARIANTS: usize = 1000;

/// A property and the values to try.
#[derive(Clone, Debug)]
pub(super) struct Sweep {
    pub(super) property: String,
    values: Vec<String>,
}

impl FromStr for Sweep {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (property, values) = text.split_once('=').ok_or("expected PROPERTY=A,B,…")?;
        let values = values.split(',').map(|value| value.trim().to_owned()).collect();
        Ok(Self { property: property.trim().to_owned(), values })
    }
}

/// One run's configuration, and the swept settings in it.
pub(super) struct Variant<'a> {
    pub(super) config: Config,
    pub(super) settings: Vec<(&'a str, &'a str)>,
}

impl Variant<'_> {
    pub(super) fn label(&self) -> String {
        self.settings.iter().map(|(_, value)| *value).collect::<Vec<_>>().join(" / ")
    }
}

/// Every combination, so that an error in the last shows before the first is run.
pub(super) fn variants(config: Config, sweeps: &[Sweep]) -> Result<Vec<Variant<'_>>, Failure> {
    let mut variants = vec![Variant { config, settings: Vec::new() }];
    for Sweep { property, values } in sweeps {
        if variants.len() * values.len() > MAX_VARIANTS {
            return Err(Failure::usage(format_args!("--sweep: over {MAX_VARIANTS} combinations")));
        }
        for earlier in std::mem::take(&mut variants) {
            for value in values {
                let config = earlier.config.clone().set(property, value);
                let config =
                    config.map_err(|why| Failure::usage(format_args!("--sweep: {why}")))?;
                let settings = [&earlier.settings[..], &[(property, value)]].concat();
                variants.push(Variant { config, settings });
            }
        }
    }
    Ok(variants)
}
