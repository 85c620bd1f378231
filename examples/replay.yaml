# Sends dead letters back to where they were read, as they were, three times at most.
# It keeps running; `kajaq dead-letters replay` does the same once.
input:
  kafka:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${DEAD_LETTER_TOPIC:orders-dead}"]
    consumer_group: ${GROUP:replayer}
pipeline:
  processors:
    - jq:
        # With no query, a value passes as it is, whether or not it is JSON. A reference has no
        # original in it, so it is bad data here, as is a record that has had its attempts. Both
        # are logged, and stay in the dead-letter topic.
        topic: |
          if header("kajaq.dead_letter.reference") then error("the original was too large to keep")
          elif (header("kajaq.dead_letter.attempts") // 0 | tonumber) >= 3 then error("it was replayed 3 times")
          else header("kajaq.dead_letter.topic") end
        partition: header("kajaq.dead_letter.partition") | tonumber
        timestamp: header("kajaq.dead_letter.timestamp") | tonumber | if . < 0 then null end
        headers: |
          ((header("kajaq.dead_letter.attempts") // 0 | tonumber) + 1) as $attempts
          | ($headers | map(select(.key | startswith("kajaq.dead_letter.") | not)))
            + [{key: "kajaq.dead_letter.attempts", value: ($attempts | tostring)}]
output:
  kafka:
    addresses: *brokers
errors:
  policy: skip
