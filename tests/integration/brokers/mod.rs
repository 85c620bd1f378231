//! Brokers that are old, or that throttle.

mod throttling;
mod versions;
