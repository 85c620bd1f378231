//! Starts real servers for tests and benchmarks.
