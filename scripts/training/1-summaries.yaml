input:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topics: [trips], consumer_group: 1-summaries}
pipeline:
  processors:
    - jq: {query: '{trip, rider, zone, unpaid: [.stops[] | select(.paid | not) | {name, km}]}', key: .rider.id}
    - jq: {query: 'select(.zone != "dock")'}
output:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topic: results}
