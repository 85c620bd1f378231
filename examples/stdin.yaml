# Tries processors with no broker:
#   echo '{"id":7,"kind":"refund","total":12.50}' | kajaq run examples/stdin.yaml
input:
  stdin: {}
pipeline:
  processors:
    - jq:
        args: {least: 10}
        query: select(.total >= $least)
        key: .id
        topic: '"orders." + .kind'
output:
  stdout:
    envelope: true
