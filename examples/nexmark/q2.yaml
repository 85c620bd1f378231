# Selection: the bids on every 123rd auction.
input:
  kafka:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:nexmark}"]
    consumer_group: ${GROUP:nexmark-q2}
pipeline:
  processors:
    - jq:
        query: '.bid // empty | select(.auction % 123 == 0) | {auction, price}'
output:
  kafka:
    addresses: *brokers
    topic: ${OUTPUT_TOPIC:nexmark-q2}
delivery: exactly_once
