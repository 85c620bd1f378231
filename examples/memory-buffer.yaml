# Benthos's third way to fill every core: one consumer and a buffer.
input:
  kafka_balanced:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:reservations}"]
    consumer_group: ${GROUP:lister}
    client_id: lister
buffer:
  memory:
    limit: 5000000
pipeline:
  threads: 4
  processors:
    - jq:
        query: '[.reservations[].instances[] | [[.tags[] | select(.Key == "Name").Values[]][0], .type, .state.name]]'
output:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topic: ${OUTPUT_TOPIC:instances}
