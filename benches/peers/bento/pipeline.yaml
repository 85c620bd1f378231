# The social pipeline, as fast as Bento allows while it keeps each partition's order.
http:
  enabled: false
metrics:
  none: {}
logger:
  level: WARN
input:
  kafka_franz:
    seed_brokers: ["${BROKERS}"]
    topics: ["${INPUT}"]
    consumer_group: ${GROUP}
    fetch_max_wait: 100ms
    # A partition that reaches this limit is paused, and its prefetched records are fetched again.
    checkpoint_limit: 1000000
    # The run ends with the last commit.
    commit_period: 100ms
    batching:
      count: 1000
      period: 100ms
pipeline:
  # With more threads, or more batches in flight, batches overtake each other.
  threads: 1
  processors:
    # Of equals, jq's max_by gives the last and JMESPath's the first.
    - jmespath:
        query: |
          {
            content: content,
            entities: sentiment[?confidence > `0.3`].{name: entity, sentiment: level},
            language: max_by(reverse(language), &confidence).code
          }
output:
  kafka_franz:
    seed_brokers: ["${BROKERS}"]
    topic: ${OUTPUT}
    key: ${! @kafka_key }
    compression: ${CODEC}
    max_in_flight: 1
    max_buffered_records: 100000
