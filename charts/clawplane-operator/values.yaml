# A values file written for the Go operator's chart works here, once `image` names an image of Clawplane.

# One replica leads and the others wait, so more than one needs leaderElection.
replicaCount: 1

image:
  # No image is published. Build one from the project's Dockerfile, push it, and name it here.
  repository: clawplane
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Empty means openclaw-operator, so that a release of the Go operator upgrades in place.
nameOverride: ""
fullnameOverride: ""

# The namespaces whose instances the operator manages; each must exist. Empty means all.
watchNamespaces: []

# debug, info, error, or a number: 0 is info, and more is debug.
logLevel: info

# More variables for the operator. Skill packs are fetched with GITHUB_TOKEN, from GITHUB_API_URL.
#   env:
#     - name: GITHUB_TOKEN
#       valueFrom:
#         secretKeyRef: {name: github, key: token}
env: []

backup:
  # The image of the backup and restore Jobs. Empty means the operator's default.
  image: ""
  # Lets a namespace restore another tenant's backups. Each entry is NAMESPACE=TENANT, and either side may be *.
  #   allowRestoreFrom: ["staging=production", "support=*"]
  allowRestoreFrom: []

autoUpdate:
  # How many instances may be updating at once. Empty means 3.
  maxConcurrent: ""
  # A version that has failed on this many instances is halted for the fleet. Empty means 3.
  haltAfterFailures: ""
  # Registries to ask for versions without TLS, such as registry.internal:5000
  plainHttpRegistries: []

crds:
  install: true
  # Leave the CRDs behind on uninstall. Deleting them deletes every instance.
  keep: true

serviceAccount:
  create: true
  name: ""
  automount: true
  annotations: {}

rbac:
  # false leaves every role and binding to you.
  create: true
  # Lets holders of `admin` and `edit` write instances and self-configuration requests, and holders of `view` read them.
  aggregateToDefaultRoles: true

admissionPolicy:
  # Lets an agent ask for changes to its own instance only. Needs Kubernetes 1.30, or the v1beta1 API turned on.
  enabled: true

leaderElection:
  enabled: true
  # Has no effect: the Lease is always openclaw-operator.openclaw.rocks.
  resourceName: openclaw-operator-leader-election

metrics:
  enabled: true
  bindAddress: ":8443"
  # HTTPS, for accounts that may get /metrics. The ClusterRole <fullname>-metrics-reader grants that.
  secure: true
  service:
    port: 8443
    annotations: {}
  serviceMonitor:
    enabled: false
    interval: ""
    scrapeTimeout: ""
    labels: {}

# Also push the metrics over OTLP gRPC, every 30 s.
otlp:
  enabled: false
  # Such as collector.monitoring.svc:4317
  endpoint: ""
  insecure: true

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}

podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}

securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {cpu: 500m, memory: 256Mi}

livenessProbe:
  httpGet: {path: /healthz, port: 8081}
  initialDelaySeconds: 15
  periodSeconds: 20

readinessProbe:
  httpGet: {path: /readyz, port: 8081}
  initialDelaySeconds: 5
  periodSeconds: 10

# These have no effect, here or in the Go operator's chart.
webhook:
  enabled: false
  port: 9443
  certManager:
    enabled: true
    issuerRef: {name: "", kind: ""}
networkPolicy:
  enabled: true
