# The social filter, then a key and a timestamp from its result, and a select that every record passes.
input:
  kafka:
    addresses: ["${BROKERS}"]
    topics: ["${INPUT}"]
    consumer_group: ${GROUP}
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
        key: .content.created_at
        timestamp: .content.created_at * 1000
    - jq:
        query: select(.language != null)
output:
  kafka:
    addresses: ["${BROKERS}"]
    topic: ${OUTPUT}
    compression: ${CODEC}
