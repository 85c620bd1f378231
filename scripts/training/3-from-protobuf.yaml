schema_registry: {url: "${REGISTRY}"}
input:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topics: [protobuf], consumer_group: 3-from-protobuf, value_format: protobuf}
pipeline:
  processors:
    - jq: {query: '{trip, stops: (.stops | length)}'}
output:
  file: {directory: archive}
