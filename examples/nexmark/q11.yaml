# User sessions: how many bids a user makes before a pause of 10 seconds.
input:
  kafka:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:nexmark}"]
    consumer_group: ${GROUP:nexmark-q11}
pipeline:
  processors:
    - jq:
        query: '.bid // empty | {bidder, dateTime}'
        timestamp: .dateTime
    - aggregate:
        name: sessions
        by: .bidder
        window: {gap: 10s, grace: 4s}
        fields: {bids: count}
    - jq:
        query: '{bidder: .key, bid_count: .bids, starttime: .window.start, endtime: (.window.end + 10000)}'
output:
  kafka:
    addresses: *brokers
    topic: ${OUTPUT_TOPIC:nexmark-q11}
delivery: exactly_once
