# The release's keys for a join.
input:
  join:
    addresses: ["${KAJAQ_BROKERS}"]
    consumer_group: a
    instance_id: a
    commit_period: 250ms
    client_id: a
    tls: {enabled: false}
    sasl: {enabled: false}
    properties: {partition.assignment.strategy: range}
    type: inner
    key_format: json
    memory_limit: 5000000
    left: {topic: a, value_format: string}
    right: {topic: b, value_format: base64}
output: {type: stdout}
