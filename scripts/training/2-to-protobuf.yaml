schema_registry: {url: "${REGISTRY}"}
input:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topics: [trips], consumer_group: 2-to-protobuf}
pipeline:
  processors:
    - jq: {query: '{trip, zone, fare, note, stops}'}
output:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topic: protobuf, value_format: protobuf, schema_file: trip.proto}
