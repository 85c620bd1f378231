# Keeps the latest order of each key in a table, and deletes it on a tombstone. Create it first:
#   CREATE TABLE orders (id bigint PRIMARY KEY, total numeric CHECK (total >= 0), placed timestamptz)
delivery: exactly_once
input:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:orders}"]
    consumer_group: ${GROUP:orders-to-postgres}
output:
  postgres:
    url: ${POSTGRES_URL:postgres://postgres@localhost:5432/postgres}
    table: orders
    primary_key: id
