//! `kajaq demo`

#[expect(dead_code, reason = "only the posts are used so far")]
pub(crate) mod social;
