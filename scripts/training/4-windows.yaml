delivery: exactly_once
input:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topics: [trips], consumer_group: 4-windows}
pipeline:
  processors:
    - jq: {query: '{trip, at, fare, zone, rider: .rider.id}', timestamp: .at}
    - dedupe: {name: seen, by: .trip, within: 1m}
    - aggregate: {name: hops, by: .rider, window: {size: 1m, every: 20s, grace: 1h}, fields: {trips: count, total: {sum: .fare}}}
    - aggregate: {name: best, by: .window.end, fields: {most: {max: .total}, mean: {avg: .trips}}}
output:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topic: results}
