# Monitor new users: who joined and opened an auction in the same 10 seconds?
input:
  kafka:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:nexmark}"]
    consumer_group: ${GROUP:nexmark-q8}
pipeline:
  processors:
    - jq:
        query: |
          (.person // empty | {id, name, dateTime}),
          (.auction // empty | {id: .seller, auction: .id, dateTime})
        timestamp: .dateTime
    - aggregate:
        name: people
        by: .id
        window: {size: 10s, grace: 4s}
        fields:
          names: {distinct: .name}
          auctions: {count: .auction}
    - jq:
        query: 'select(.auctions > 0) | {id: .key, name: .names[], stime: .window.start}'
output:
  kafka:
    addresses: *brokers
    topic: ${OUTPUT_TOPIC:nexmark-q8}
delivery: exactly_once
