delivery: exactly_once
state: {memory: 1MB, directory: state}
input:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topics: [trips], consumer_group: 4-state-on-disk}
pipeline:
  processors:
    - jq: {query: '{trip, at, fare, zone, rider: .rider.id}', timestamp: .at}
    - aggregate: {name: totals, by: '[.rider, .trip % 20]', window: {size: 1h, grace: 1h}, fields: {total: {sum: .fare}}}
output:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topic: results}
