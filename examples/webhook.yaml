# Sends each order to a web service, those of one key in order.
input:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:orders}"]
    consumer_group: ${GROUP:webhook}
output:
  http_client:
    url: ${WEBHOOK_URL:http://localhost:8080/v1}
    verb: PUT
    path: '["customers", .customer, "orders", .id]'
    headers:
      Authorization: Bearer ${WEBHOOK_TOKEN:none}
    rate_limit: {count: 200, interval: 1s}
