//! The jq engine.
