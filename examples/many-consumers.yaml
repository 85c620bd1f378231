# Benthos's first way to fill every core: several members of one group in one process.
input:
  broker:
    copies: 8
    inputs:
      - kafka_balanced:
          addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
          topics: ["${INPUT_TOPIC:reservations}"]
          consumer_group: ${GROUP:lister}
          client_id: lister
          max_batch_count: 100
buffer:
  type: none
pipeline:
  threads: 4
  processors:
    - jq:
        query: '[.reservations[].instances[] | [[.tags[] | select(.Key == "Name").Values[]][0], .type, .state.name]]'
output:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topic: ${OUTPUT_TOPIC:instances}
