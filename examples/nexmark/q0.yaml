# Pass through: every bid.
input:
  kafka:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:nexmark}"]
    consumer_group: ${GROUP:nexmark-q0}
pipeline:
  processors:
    - jq:
        query: '.bid // empty | {auction, bidder, price, dateTime, extra}'
output:
  kafka:
    addresses: *brokers
    topic: ${OUTPUT_TOPIC:nexmark-q0}
delivery: exactly_once
