input:
  join:
    addresses: ["${KAJAQ_BROKERS}"]
    consumer_group: 5-table-join
    left: {topic: riders}
    right: {topic: trips, by: .rider.id}
pipeline:
  processors:
    - jq: {query: '.left + {zones: [.right[].zone]}'}
output:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topic: results}
