//! Stateful processing: dedupe, aggregates and windows.
