# Adds what a web service knows of the customer to each order, or null if it knows nothing.
input:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:orders}"]
    consumer_group: ${GROUP:enrich}
pipeline:
  processors:
    - http:
        url: ${CUSTOMERS_URL:http://localhost:8080}
        path: '["customers", .customer]'
        successful_on: [404]
        cache: {ttl: 5m}
        result: .details = $response
output:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topic: ${OUTPUT_TOPIC:orders-enriched}
