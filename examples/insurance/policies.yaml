# Policies lose their Avro key, whose bytes no other topic could match.
schema_registry:
  url: ${REGISTRY_URL:http://localhost:8081}
input:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: [insurance.public.policies]
    consumer_group: insurance-policies
    key_format: avro
    value_format: avro
pipeline:
  processors:
    - unwrap_cdc: {}
    - jq: {query: del(.id), key: $key.id}
output:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topic: policies-by-id
