# A pipeline with its own tests: kajaq test examples/tested.yaml
x-cluster: &cluster
  addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
tables:
  shops: {topic: shops}
input:
  kafka: {<<: *cluster, topics: [orders], consumer_group: sales}
pipeline:
  processors:
    - dedupe: {name: seen, by: .id, within: 1h}
    - aggregate:
        name: per-city
        by: lookup("shops"; .shop).city
        window: {size: 1m}
        fields:
          total: {sum: .total}
    - jq: {query: '{start: .window.start, total}'}
output:
  kafka: {<<: *cluster, topic: sales}
errors: {policy: dead_letter, topic: orders-dead}

tests:
  - name: sums each city's orders by the minute, and counts each once
    input:
      - {topic: shops, key: north, value: {city: Oslo}}
      - {timestamp: 1000, value: {id: 1, shop: north, total: 0.1}}
      - {value: {id: 1, shop: north, total: 0.1}}
      - {value: {id: 2, shop: north, total: 0.2}}
      - {timestamp: 70000, value: {id: 3, shop: north, total: 5}}
    expect:
      - {key: Oslo, value: {start: 0, total: 0.3}}
      - {key: Oslo, value: {start: 60000, total: 5}}
  - name: keeps an order from an unknown shop as a dead letter
    input: [{value: {id: 1, shop: west, total: 1}}]
    expect: [{topic: orders-dead, value: {id: 1, shop: west, total: 1}}]
