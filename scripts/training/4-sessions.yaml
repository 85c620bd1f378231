delivery: exactly_once
input:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topics: [trips], consumer_group: 4-sessions}
pipeline:
  processors:
    - jq: {query: '{trip, at, fare, zone, rider: .rider.id}', timestamp: .at}
    - foreach: {name: running, by: .zone, update: '$state + .fare', extract: '. + {total: $state}', ttl: 1h}
    - aggregate: {name: visits, by: .rider, window: {gap: 30s, grace: 1h}, fields: {trips: count, zones: {distinct: .zone}, fares: {list: .fare}}}
output:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topic: results}
