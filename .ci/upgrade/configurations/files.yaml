# The release's keys for files.
input:
  broker:
    inputs:
      - file: {path: in.jsonl, key_format: string, value_format: string}
      - file: {paths: [in.jsonl, schema.avsc]}
      - stdin: {value_format: base64}
pipeline: {threads: 0}
output:
  file: {path: out.jsonl, envelope: false, key_format: json, value_format: string}
errors: {policy: skip}
http: {address: ":4195"}
