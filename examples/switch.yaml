# Archives every order, sends large ones for review, and passes the others on.
input:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:orders}"]
    consumer_group: ${GROUP:switch}
output:
  switch:
    cases:
      - continue: true
        output:
          file:
            directory: ${DIRECTORY:archive}
      - check: .total > 1000
        output:
          http_client:
            url: ${REVIEW_URL:http://localhost:8080/reviews}
      - output:
          kafka:
            addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
            topic: ${OUTPUT_TOPIC:orders-approved}
