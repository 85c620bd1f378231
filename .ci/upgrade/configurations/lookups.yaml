# The release's keys for Avro, tables and change events.
schema_registry:
  url: https://localhost:8081
  user: a
  password: b
  tls:
    root_cas_file: cert.pem
    client_certs: [{cert_file: cert.pem, key_file: key.pem}]
tables:
  brands:
    topic: brands
    key_format: json
    value_format: avro
    indexes: [state]
    unwrap_cdc: true
    memory_limit: 1GB
    kafka:
      addresses: &brokers ["${KAJAQ_BROKERS}"]
      client_id: a
      tls: {}
      sasl: {mechanism: SCRAM-SHA-256, user: a, password: b}
      properties: {fetch.min.bytes: 2}
input:
  kafka: {addresses: *brokers, topics: in, consumer_group: a, key_format: avro, value_format: avro}
pipeline:
  processors:
    - unwrap_cdc: {trust_before: true}
    - jq: {query: '[lookup("brands"; .id), lookup("brands"; "state"; .state)]'}
output:
  kafka:
    addresses: *brokers
    topic: out
    ack_replicas: false
    key_format: avro
    key_schema_file: schema.avsc
    key_subject: keys
    value_format: avro
    schema_file: schema.avsc
    subject: values
