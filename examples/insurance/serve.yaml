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
  mongodb:
    url: ${MONGODB_URL:mongodb://localhost:27017}
    database: insurance
    collection: policies
    key_format: json
