//! What a row of the property table is, and how a name finds its row.

use super::foreign::{self, FOREIGN, Foreign};
use super::table::PROPERTIES;
use super::{PropertyError, Settings};

pub(super) struct Property {
    /// librdkafka's name, then the aliases.
    pub(super) names: &'static [&'static str],
    /// Stores a value, or says which values are allowed.
    pub(super) apply: fn(&mut Settings, &str) -> Result<(), String>,
    #[cfg(test)]
    pub(super) reference: super::reference::Entry,
}

/// Makes the fields of `Settings`, their defaults and `PROPERTIES` from one table.
///
/// A row is `field: Type = "default", [names], parser, "description";`. A row after `then` has no
/// field of its own: it hands its value to a function.
macro_rules! properties {
    ($($section:literal {
        $($field:ident: $type:ty = $default:literal, $names:expr, $parser:expr, $about:literal;)*
    } $(then {
        $($more_names:expr, $more_parser:expr, $store:expr, $more_about:literal;)*
    })?)*) => {
        /// Every property's value.
        #[derive(Clone, Debug)]
        #[allow(dead_code, reason = "some are read only under a feature")]
        pub(crate) struct Settings {
            $($(#[doc = $about] pub(crate) $field: $type,)*)*
            pub(crate) extras: super::Extras,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self {
                    $($($field: $parser.parse($default).expect("the table's default is valid"),)*)*
                    extras: super::Extras::default(),
                }
            }
        }

        pub(super) static PROPERTIES: &[Property] = &[$(
            $(properties!(@row $section, $default, $names, $parser, $about,
                |settings: &mut Settings, value| settings.$field = value),)*
            $($(properties!(@row $section, "", $more_names, $more_parser, $more_about, $store),)*)?
        )*];
    };
    (@row $section:literal, $default:literal, $names:expr, $parser:expr, $about:literal,
        $store:expr) => {
        Property {
            names: &$names,
            apply: |settings, text| {
                let value = read($parser, text).map_err(|allowed| allowed.to_string())?;
                super::property::store(settings, value, $store);
                Ok(())
            },
            #[cfg(test)]
            reference: super::reference::Entry {
                section: $section,
                default: $default,
                allowed: || $parser.describe(),
                about: $about,
            },
        }
    };
}
pub(super) use properties;

/// Gives a row's closure its argument types.
pub(super) fn store<T>(settings: &mut Settings, value: T, with: fn(&mut Settings, T)) {
    with(settings, value);
}

/// The property that kajaq knows and does not act on, if `name` is one.
pub(super) fn find_foreign(name: &str) -> Option<&'static Foreign> {
    foreign::find(name).or_else(|| foreign::find(name.strip_prefix("topic.")?))
}

pub(super) fn is_known(name: &str) -> bool {
    row(name).is_some() || find_foreign(name).is_some()
}

fn row(name: &str) -> Option<&'static Property> {
    // librdkafka takes a topic-level property under this prefix too.
    let bare = name.strip_prefix("topic.");
    PROPERTIES
        .iter()
        .find(|property| property.names.iter().any(|known| *known == name || Some(*known) == bare))
}

/// The row of `name`, or a message with the nearest name.
pub(super) fn find(name: &str) -> Result<&'static Property, PropertyError> {
    row(name).ok_or_else(|| {
        // What follows a separator is a value, perhaps a password.
        let shown: String =
            name.chars().take_while(|letter| !"=: \t".contains(*letter)).take(100).collect();
        let hint = match nearest(&shown) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "use the name of a Java client or librdkafka property".to_owned(),
        };
        PropertyError::new(format!("unknown property `{shown}`"), hint)
    })
}

fn nearest(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase().replace(['_', '-'], ".");
    let foreign = FOREIGN.iter().flat_map(|foreign| foreign.names.split(' '));
    let own = PROPERTIES.iter().flat_map(|property| property.names).copied();
    let scored = foreign.chain(own).map(|known| {
        let prefix = if name.len() > 3 && known.starts_with(&name) { 0.7 } else { 0.0 };
        (strsim::normalized_damerau_levenshtein(&name, known).max(prefix), known)
    });
    scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}
