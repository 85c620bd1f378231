# Local item suggestion: who in Oregon, Idaho or California sells in category 10?
input:
  join:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    consumer_group: ${GROUP:nexmark-q3}
    # The query sets no bounds, and these are the longest.
    within: 365d
    grace: 365d
    left:
      topic: &events ${INPUT_TOPIC:nexmark}
      processors:
        - jq:
            query: '.auction | select(.category == 10) | {id, seller}'
      by: .seller
    right:
      topic: *events
      processors:
        - jq:
            query: '.person | select(.state | . == "OR" or . == "ID" or . == "CA") | {id, name, city, state}'
      by: .id
pipeline:
  processors:
    - jq:
        query: '(.right | {name, city, state}) + {id: .left.id}'
output:
  kafka:
    addresses: *brokers
    topic: ${OUTPUT_TOPIC:nexmark-q3}
delivery: exactly_once
