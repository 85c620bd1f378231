delivery: exactly_once
input:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topics: [trips], consumer_group: 1-riders}
pipeline:
  processors:
    - jq: {query: .rider, key: .id, timestamp: $input.at}
    - jq: {query: 'select(.id % 7 != 0)'}
output:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topic: riders}
