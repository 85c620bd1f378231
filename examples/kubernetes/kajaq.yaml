# Two processes that share the partitions of every pipeline in the ConfigMap.
# Build the image from the Dockerfile, and create the secret first:
#   kubectl create secret generic kajaq --from-literal=password=…
apiVersion: v1
kind: ConfigMap
metadata:
  name: kajaq
data:
  large-orders.yaml: |
    x-cluster: &cluster
      addresses: ["${KAJAQ_BROKERS:?the bootstrap servers}"]
      tls: {}
      sasl: {mechanism: SCRAM-SHA-512, user: kajaq, password_file: /run/secrets/kajaq/password}
    input:
      kafka: {<<: *cluster, topics: [orders], consumer_group: large-orders}
    pipeline:
      processors:
        - label: large
          jq: {query: 'select(.total > 100)'}
    output:
      kafka: {<<: *cluster, topic: large-orders}
    errors: {policy: dead_letter, topic: orders-dead}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kajaq
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: kajaq}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kajaq}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "4195"
    spec:
      # Longer than shutdown_timeout, which is 20 s by default.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        fsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: kajaq
          image: registry.example.com/kajaq:0.1.0
          args: [run, /etc/kajaq, --http, "0.0.0.0:4195", --log-format, json]
          env:
            - {name: KAJAQ_BROKERS, value: "kafka.example.com:9093"}
          ports:
            - {name: http, containerPort: 4195}
          livenessProbe:
            httpGet: {path: /ping, port: http}
          readinessProbe:
            httpGet: {path: /ready, port: http}
          # The CPU limit is also the default number of threads.
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: pipelines, mountPath: /etc/kajaq, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/kajaq, readOnly: true}
      volumes:
        - name: pipelines
          configMap: {name: kajaq}
        - name: secrets
          secret: {secretName: kajaq, defaultMode: 288} # 0440
