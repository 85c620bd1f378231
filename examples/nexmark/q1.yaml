# Currency conversion: every bid, with its price in euros.
input:
  kafka:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:nexmark}"]
    consumer_group: ${GROUP:nexmark-q1}
pipeline:
  processors:
    - jq:
        # Dividing last gives three exact decimals, which multiplying by 0.908 would not.
        query: '.bid // empty | {auction, bidder, price: (.price * 908 / 1000), dateTime, extra}'
output:
  kafka:
    addresses: *brokers
    topic: ${OUTPUT_TOPIC:nexmark-q1}
delivery: exactly_once
