# One document per customer, with all of their policies.
schema_registry:
  url: ${REGISTRY_URL:http://localhost:8081}
input:
  join:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    consumer_group: insurance-serve
    type: left
    left:
      topic: insurance.public.customers
      key_format: avro
      value_format: avro
      processors: [unwrap_cdc: {}]
      by: .id
    right:
      topic: policies-with-claims
      by: .customer_id
    properties: {transaction.timeout.ms: 20000}
pipeline:
  processors:
    - jq:
        query: '{name: .left.name, policies: (.right | map(del(.customer_id)) | sort_by(.id))}'
        key: $key.id
output:
  postgres:
    url: ${POSTGRES_URL:postgres://postgres@localhost:5432/serving}
    table: customers
    primary_key: id
    column: document
    key_format: json
