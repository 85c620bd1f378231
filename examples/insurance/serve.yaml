# One document per policy, with its claim if it has one.
input:
  join:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    consumer_group: insurance-serve
    type: left
    left: {topic: policies-by-id}
    right: {topic: claims-by-policy}
pipeline:
  processors:
    - jq: {query: ".left + {claim: .right}"}
output:
  postgres:
    url: ${POSTGRES_URL:postgres://postgres@localhost:5432/serving}
    table: policies
    primary_key: id
    column: document
    key_format: json
