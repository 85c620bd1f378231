//! The macros that turn a table of fields into a structure, its encoder and its decoder.

/// Declares structures. Fields stand in wire order, each as
///
/// ```text
/// name: Type [versions] {null versions} = default,
/// ```
///
/// Without `[versions]` a field exists in every supported version. `{null ..}` is for an `Option`
/// that only some of its versions allow to be null; in the others, `None` is written as empty.
/// Tagged fields follow in rising order, each after `tag =>`, and are written only when they
/// differ from their default.
macro_rules! structs {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident {
            $(
                $field:ident: $type:ty $([$versions:expr])? $({null $nullable:expr})?
                $(= $default:expr)?,
            )*
            $($tag:literal => $tagged:ident: $tagged_type:ty [$tagged_versions:expr]
                $(= $tagged_default:expr)?,
            )*
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $(
                #[doc = concat!(
                    "In ", $crate::wire::structs!(@versions $($versions)?)
                    $(, "; `", stringify!($default), "` by default")?, "."
                )]
                pub $field: $type,
            )*
            $(
                #[doc = concat!("Tagged, in versions `", stringify!($tagged_versions), "`.")]
                pub $tagged: $tagged_type,
            )*
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($field: $crate::wire::structs!(@default $($default)?),)*
                    $($tagged: $crate::wire::structs!(@default $($tagged_default)?),)*
                }
            }
        }

        impl $crate::Message for $name {
            fn encode(&self, writer: &mut $crate::Writer, version: i16) {
                use $crate::wire::Field;
                $(if true $(&& ($versions).contains(&version))? {
                    writer.enter(concat!(stringify!($name), ".", stringify!($field)));
                    if true $(&& ($nullable).contains(&version))? {
                        Field::write(&self.$field, writer, version);
                    } else {
                        Field::write_not_null(&self.$field, writer, version);
                    }
                })*
                if !writer.is_flexible() {
                    return;
                }
                $(
                    let default: $tagged_type = $crate::wire::structs!(@default $($tagged_default)?);
                    let $tagged = ($tagged_versions).contains(&version) && self.$tagged != default;
                )*
                writer.put_unsigned(0 $(+ usize::from($tagged))*);
                $(if $tagged {
                    writer.enter(concat!(stringify!($name), ".", stringify!($tagged)));
                    writer.put_tagged($tag, &|writer| Field::write(&self.$tagged, writer, version));
                })*
            }

            fn decode(
                reader: &mut $crate::Reader,
                version: i16,
            ) -> Result<Self, $crate::DecodeError> {
                use $crate::wire::Field;
                let mut message = Self::default();
                $(if true $(&& ($versions).contains(&version))? {
                    reader.enter(concat!(stringify!($name), ".", stringify!($field)));
                    message.$field = Field::read(reader, version)?;
                })*
                if reader.is_flexible() {
                    reader.enter(concat!("the tagged fields of ", stringify!($name)));
                    reader.tagged_fields(&mut |_reader, _tag| {
                        $(if _tag == $tag && ($tagged_versions).contains(&version) {
                            _reader.enter(concat!(stringify!($name), ".", stringify!($tagged)));
                            message.$tagged = Field::read(_reader, version)?;
                        })*
                        Ok(())
                    })?;
                }
                Ok(message)
            }
        }

        #[cfg(test)]
        $crate::tests::sample::structure! {
            $name: $($field [$($versions)?])* $($tagged [$tagged_versions])*
        }
    )*};
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
    (@versions) => { "every version" };
    (@versions $versions:expr) => { concat!("versions `", stringify!($versions), "`") };
}

/// Ties a request to its response, its key and its versions. Requirements follow, highest first.
macro_rules! api {
    (
        $name:ident = $key:literal, $request:ident -> $response:ident,
        versions $versions:expr, flexible $flexible:expr $(, $throttle:ident)?
        $(; $feature:literal needs $version:literal of $release:literal if $is_used:expr)*
    ) => {
        impl $crate::Request for $request {
            const KEY: i16 = $key;
            const NAME: &'static str = stringify!($name);
            const VERSIONS: std::ops::RangeInclusive<i16> = $versions;
            const FIRST_FLEXIBLE: i16 = $flexible;

            type Response = $response;

            fn throttle_ms(_response: &$response) -> i32 {
                0 $(+ _response.$throttle)?
            }

            fn requirement(&self) -> Option<$crate::Requirement> {
                $(
                    let is_used: fn(&Self) -> bool = $is_used;
                    if is_used(self) {
                        let (version, release, feature) = ($version, $release, $feature);
                        return Some($crate::Requirement { version, release, feature });
                    }
                )*
                None
            }
        }
    };
}

pub(crate) use {api, structs};
