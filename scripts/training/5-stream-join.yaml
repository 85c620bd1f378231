delivery: exactly_once
input:
  join:
    addresses: ["${KAJAQ_BROKERS}"]
    consumer_group: 5-stream-join
    within: 1m
    grace: 1h
    left: {topic: trips, processors: [jq: {query: '.promo as $promo | select($promo) | {trip, at, rider}', timestamp: .at}], by: .rider.id}
    right: {topic: trips, processors: [jq: {query: '{trip, at, rider}', timestamp: .at}], by: .rider.id}
pipeline:
  processors:
    - jq: {query: 'select(.left.at <= .right.at) | {trip: .left.trip, next: .right.trip}'}
output:
  kafka: {addresses: ["${KAJAQ_BROKERS}"], topic: results}
