//! JSON text in and out.

#[cfg(feature = "pipeline")]
mod canonical;
#[cfg(feature = "pipeline")]
mod draft;
mod escape;
mod guess;
mod index;
mod layout;
mod long;
#[cfg(feature = "avro")]
#[cfg_attr(not(feature = "pipeline"), allow(dead_code, reason = "pipelines use more of it"))]
pub(super) mod outline;
mod reader;
mod scan;
mod tape;
#[cfg(feature = "avro")]
#[cfg_attr(not(feature = "pipeline"), allow(dead_code, reason = "pipelines use more of it"))]
pub(super) mod view;
mod write;

#[cfg(feature = "pipeline")]
pub(super) use draft::Draft;
#[cfg(feature = "avro")]
pub(crate) use escape::write_plain_ascii;
pub(super) use escape::{read_unicode_escape, unescape, write_escaped, write_quoted};
pub(super) use index::KeyIndex;
pub(super) use layout::{Layout, Wanted};
pub use reader::Reader;
pub(super) use scan::{Problem, SyntaxError};
pub(super) use tape::{Children, Document, Name, Shape};
pub(super) use write::{Bounded, Prefix, SLACK, Sink, Target, write_list};
