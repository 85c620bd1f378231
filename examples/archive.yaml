# Keeps a topic as compressed files, in a directory for each hour of the records' timestamps.
input:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: ["${INPUT_TOPIC:orders}"]
    consumer_group: ${GROUP:archive}
output:
  file:
    directory: ${DIRECTORY:archive}
    name: $timestamp / 1000 | floor | strftime("date=%Y-%m-%d/hour=%H/orders")
    max_size: 1GB
    max_age: 15m
    compression: gzip
