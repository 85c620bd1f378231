# Highest bid: the bids with the highest price of each 10 seconds.
input:
  kafka:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:nexmark}"]
    consumer_group: ${GROUP:nexmark-q7}
pipeline:
  processors:
    # The query also compares a bid at the very start of a window with the window before.
    - jq:
        query: |
          def row: {auction, price, bidder, dateTime, extra};
          .bid // empty | {bid: row}, {next: (select(.dateTime % 10000 == 0) | row)}
        timestamp: .bid.dateTime // .next.dateTime - 1
    # Several bids may tie, so the window keeps a list. Only those that lead so far need enter it.
    - foreach:
        name: leaders
        by: &window $timestamp / 10000 | floor
        update: if .bid.price > $state then .bid.price else $state end
        extract: select(.next or .bid.price == $state)
        ttl: 1m
    - aggregate:
        name: highest
        by: *window
        window: {size: 10s, grace: 4s}
        fields:
          price: {max: .bid.price}
          bids: {list: .bid // .next}
    - jq:
        query: '.price as $price | .bids[] | select(.price == $price)'
output:
  kafka:
    addresses: *brokers
    topic: ${OUTPUT_TOPIC:nexmark-q7}
delivery: exactly_once
