# The release's keys for Kafka inputs and outputs, and its top-level keys.
input:
  broker:
    copies: 2
    inputs:
      - kafka:
          addresses: &brokers ["${KAJAQ_BROKERS}"]
          topics: ['orders\..*']
          regexp_topics: true
          consumer_group: one
          start_from_oldest: false
          instance_id: a
          commit_period: 1s500ms
          max_batch_count: 1_000
          client_id: a
          key_format: base64
          value_format: string
          tls: &tls
            enabled: yes
            skip_cert_verify: false
            root_cas_file: cert.pem
            client_certs: [{cert_file: cert.pem, key_file: key.pem}]
          sasl: {enabled: "true", mechanism: SCRAM-SHA-512, user: a, password: "$${b}"}
          properties: {fetch.min.bytes: 2}
        processors: [split: {}]
      - type: kafka_balanced
        kafka_balanced:
          addresses: ${KAJAQ_BROKERS}
          topics: a,b
          consumer_group: two
          tls:
            root_cas: ${CERTIFICATE}
            client_certs: {cert: "${CERTIFICATE}", key: "${KEY}"}
          sasl: {mechanism: OAUTHBEARER, access_token: a}
      - broker:
          count: 1
          inputs:
            kafka:
              addresses: *brokers
              topics: c
              consumer_group: three
              client_id: null
              tls: {<<: *tls, enabled: off}
              sasl: {mechanism: none}
buffer:
  type: memory
  memory: {limit: 1.5 GiB}
pipeline: {threads: -1}
output:
  kafka:
    addresses: *brokers
    topic: out
    compression: zstd
    max_msg_bytes: 1MB
    ack_replicas: true
    client_id: b
    key_format: json
    value_format: base64
    tls: *tls
    sasl: {user: a, password: b}
    properties: {transactional.id: prefix}
delivery: Exactly-Once
errors: {policy: dead_letter, topic: dead}
http: {address: "localhost:4195", stall_timeout: 2m}
shutdown_timeout: 1h
