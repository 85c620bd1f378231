# The release's processors. This file is also run, and both binaries must print the same.
input: {type: stdin}
buffer: {type: none}
pipeline:
  threads: 2
  processors:
    - split: {size: 2, byte_size: 1KiB}
    - type: batch
      batch: {count: 2, byte_size: 0, period: 1s}
    - jq:
        args: {number: 1.50, flag: true, text: "1", list: [a, null], map: {a: "${UNSET:b:c}"}}
        query: >-
          {total, $number, $flag, $text, $list, $map, $input, $key, $headers, $topic, $partition,
           $offset, $tombstone, miles: (geo_distance(0; 0; 1; 1; "mi") | round)}
        key: .total
        headers: '{a: "b"}'
        topic: '"out"'
        partition: "1"
        timestamp: "5"
        tombstone: .total == 1
        tombstones: keep
        limits: {depth: 64, size: 1MB, steps: 100000, results: 10, stack: 8MiB}
    - jq: {query: '[., header("a"), $timestamp]', tombstones: filter}
    - jq: {query: tojson, tombstones: drop, output_raw: true}
output:
  stdout: {envelope: true, key_format: string, value_format: json}
delivery: at_least_once
errors: {policy: stop}
