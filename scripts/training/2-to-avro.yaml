schema_registry: {url: "${REGISTRY}"}
input:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topics: [trips], consumer_group: 2-to-avro}
pipeline:
  processors:
    - jq: {query: '{before: null, after: ., source: {db: "taxi", lsn: .trip}, op: "c"}'}
output:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topic: avro, value_format: avro, schema_file: change.avsc}
