//! The integration tests: one binary, a module per topic.

// The client.

// jq.

// Pipelines.

// The command line and the embedded broker.
