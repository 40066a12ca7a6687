# Untested: this has not been run on a cluster. Build the image from the Dockerfile, and create the secret `kafka`
# with the key `password`.
# With a declared definition and rejects in a topic, the feed needs no folder to write to.
apiVersion: v1
kind: ConfigMap
metadata:
  name: vehicles
data:
  feed.toml: |
    name = "vehicles"
    [source]
    brokers = "kafka:9093"
    topics = "positions"
    auth = { mechanism = "SCRAM-SHA-512", username = "vehicles", password = { file = "/secrets/password" } }
    [definition]
    fields = [
      { name = "id", type = "string", tag = "track_id" },
      { name = "lon", type = "double" },
      { name = "lat", type = "double" },
    ]
    [geometry]
    x = "lon"
    y = "lat"
    [sink]
    type = "kafka"
    topic = "events"
    [rejects]
    topic = "positions-rejects"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vehicles
spec:
  replicas: 2
  selector:
    matchLabels: { app: vehicles }
  template:
    metadata:
      labels: { app: vehicles }
    spec:
      terminationGracePeriodSeconds: 40
      # The image's group, which may then read the secret.
      securityContext: { fsGroup: 65532 }
      containers:
        - name: geosluice
          image: geosluice:0.1.0
          args: [run, /feed/feed.toml, --http, "0.0.0.0:8080", --log-format, json]
          ports:
            - { name: http, containerPort: 8080 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 30
            failureThreshold: 10
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: feed, mountPath: /feed, readOnly: true }
            - { name: kafka, mountPath: /secrets, readOnly: true }
      volumes:
        - name: feed
          configMap: { name: vehicles }
        # Kubernetes updates a mounted secret when it is rotated, but not an environment variable.
        - name: kafka
          secret: { secretName: kafka, defaultMode: 0440 }
