# Each policy with all of its valid claims, and each claim with its brand and nearest repairer.
schema_registry:
  url: ${REGISTRY_URL:http://localhost:8081}
tables:
  brands: {topic: insurance.public.brands, key_format: avro, value_format: avro, unwrap_cdc: true}
  repairers:
    topic: insurance.public.repairers
    key_format: avro
    value_format: avro
    unwrap_cdc: true
    indexes: [state]
input:
  join:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    consumer_group: insurance-policies
    type: left
    key_format: avro
    left:
      topic: insurance.public.policies
      value_format: avro
      processors: [unwrap_cdc: {}]
      by: .id
    right:
      topic: insurance.public.claims
      value_format: avro
      processors:
        - unwrap_cdc: {}
        - jq:
            query: |
              . as {$latitude, $longitude}
              | {
                  policy_id,
                  status,
                  number,
                  amount,
                  report,
                  brand: lookup("brands"; {prefix: (.number[:3] | ascii_upcase)}).name,
                  repairer: (
                    lookup("repairers"; "state"; .state)
                    | map({name, km: geo_distance($latitude; $longitude; .latitude; .longitude; "km")})
                    | min_by(.km)
                    | if . then .km |= round end
                  )
                }
      by: .policy_id
    # A killed process holds up its readers for this long.
    properties: {transaction.timeout.ms: 20000}
pipeline:
  processors:
    # Invalid claims stay in the join's state: Debezium does not send a long report again when
    # another column changes.
    - jq:
        query: |
          .left + {claims: [
            .right | sort_by(.number)[]
            | select(.status != "rejected" and .amount > 0)
            | del(.policy_id, .status)
          ]}
output:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topic: policies-with-claims
