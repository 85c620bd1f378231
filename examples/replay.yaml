# Sends dead letters back to where they were read, as they were.
input:
  kafka:
    addresses: &brokers ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${DEAD_LETTER_TOPIC:orders-dead}"]
    consumer_group: ${GROUP:replayer}
pipeline:
  processors:
    - jq:
        # With no query, a value passes as it is, whether or not it is JSON. A reference has no
        # original in it, so it is bad data here, and is skipped with a line in the log.
        topic: |
          if header("kajaq.dead_letter.reference") then error("the original was too large to keep")
          else header("kajaq.dead_letter.topic") end
        partition: header("kajaq.dead_letter.partition") | tonumber
        timestamp: header("kajaq.dead_letter.timestamp") | tonumber | if . < 0 then null end
        headers: $headers | map(select(.key | startswith("kajaq.dead_letter.") | not))
output:
  kafka:
    addresses: *brokers
errors:
  policy: skip
