schema_registry: {url: "${REGISTRY}"}
tables:
  riders: {topic: riders}
input:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topics: [avro], consumer_group: 3-from-avro, value_format: avro}
pipeline:
  processors:
    - unwrap_cdc: {}
    - jq: {query: '{trip, fare, zone: (.zone | ascii_downcase), mail: lookup("riders"; .rider.id).mail}'}
output:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topic: results}
