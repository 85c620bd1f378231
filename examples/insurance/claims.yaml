# Valid claims get their brand and their nearest repairer, and are keyed by policy.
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
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topics: [insurance.public.claims]
    consumer_group: insurance-claims
    key_format: avro
    value_format: avro
pipeline:
  processors:
    - unwrap_cdc: {trust_before: true}  # The table has REPLICA IDENTITY FULL.
    - jq:
        query: |
          select(.status != "rejected" and .amount > 0)
          | . as {$latitude, $longitude}
          | {
              number,
              amount,
              brand: lookup("brands"; {prefix: (.number[:3] | ascii_upcase)}).name,
              repairer: (
                lookup("repairers"; "state"; .state)
                | map({name, km: geo_distance($latitude; $longitude; .latitude; .longitude; "km")})
                | min_by(.km)
                | if . then .km |= round end
              )
            }
        key: $input.policy_id
output:
  kafka:
    addresses: ["${KAJAQ_BROKERS:localhost:9092}"]
    topic: claims-by-policy
