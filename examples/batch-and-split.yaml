# Benthos's second way to fill every core: one consumer, whose batches are split.
input:
  kafka_balanced:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:reservations}"]
    consumer_group: ${GROUP:lister}
    client_id: lister
    max_batch_count: 100
  processors:
    - split:
        size: 25
pipeline:
  threads: 4
  processors:
    - jq:
        query: '[.reservations[].instances[] | [[.tags[] | select(.Key == "Name").Values[]][0], .type, .state.name]]'
output:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topic: ${OUTPUT_TOPIC:instances}
