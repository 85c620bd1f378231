# Hot items: every 2 seconds, the auctions with the most bids in the last 10.
input:
  kafka:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:nexmark}"]
    consumer_group: ${GROUP:nexmark-q5}
pipeline:
  processors:
    - jq:
        query: '.bid // empty | {auction, dateTime}'
        timestamp: .dateTime
    - aggregate:
        name: counts
        by: .auction
        window: {size: 10s, every: 2s, grace: 4s}
        fields: {num: count}
    - jq:
        timestamp: .window.end - 1
    - aggregate:
        name: hottest
        by: .window.end
        window: {size: 2s, grace: 0s}
        fields:
          most: {max: .num}
          auctions: {list: '{auction: .key, num}'}  # Several may tie.
    - jq:
        query: '.most as $most | .auctions[] | select(.num == $most)'
output:
  kafka:
    addresses: *brokers
    topic: ${OUTPUT_TOPIC:nexmark-q5}
delivery: exactly_once
