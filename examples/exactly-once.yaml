# Splits each order into its items, each exactly once, with dead letters and metrics.
input:
  kafka:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:orders}"]
    consumer_group: ${GROUP:itemiser}
pipeline:
  processors:
    - jq:
        query: '.id as $order | .items[] | {order: $order, sku, quantity}'
        key: .sku
output:
  kafka:
    addresses: *brokers
    topic: ${OUTPUT_TOPIC:items}
delivery: exactly_once
errors:
  policy: dead_letter
  topic: ${DEAD_LETTER_TOPIC:orders-dead}
http:
  address: ${HTTP_ADDRESS:127.0.0.1:4195}
