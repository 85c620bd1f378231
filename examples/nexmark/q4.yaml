# Average price for a category: the mean of its auctions' highest bids, kept up to date.
input:
  join:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    consumer_group: ${GROUP:nexmark-q4}
    # The query sets no bounds, and these are the longest.
    within: 365d
    grace: 365d
    left:
      topic: &events ${INPUT_TOPIC:nexmark}
      processors:
        - jq:
            query: '.auction // empty | {id, category, dateTime, expires}'
      by: .id
    right:
      topic: *events
      processors:
        - jq:
            query: '.bid // empty | {auction, price, dateTime}'
      by: .auction
pipeline:
  processors:
    - jq:
        query: |
          select(.left.dateTime <= .right.dateTime and .right.dateTime <= .left.expires)
          | {id: .left.id, category: .left.category, price: .right.price}
    - aggregate:
        name: auctions
        by: '[.id, .category]'
        fields: {final: {max: .price}}
    - aggregate:
        name: categories
        by: .key[1]
        fields: {final: {avg: .final}}
    - jq:
        query: '{id: .key, final: (.final | floor)}'
output:
  kafka:
    addresses: *brokers
    topic: ${OUTPUT_TOPIC:nexmark-q4}
delivery: exactly_once
