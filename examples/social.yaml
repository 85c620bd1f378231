# Keeps each post's content, its confident entities and its likeliest language.
input:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:data_stream}"]
    consumer_group: ${GROUP:mutator}
pipeline:
  processors:
    - jq:
        query: |
          {
            content,
            entities: [.sentiment[]? | select(.confidence > 0.3)
                       | {name: .entity, sentiment: .level}],
            language: (.language // [] | max_by(.confidence) | .code)
          }
output:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topic: ${OUTPUT_TOPIC:mutated}
    compression: lz4
