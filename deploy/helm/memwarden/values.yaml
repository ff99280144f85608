image:
  repository: "" # Required: where you pushed the image of deploy/Dockerfile.
  digest: "" # Required: sha256:...
imagePullSecrets: []

# Required. Each key of this Secret becomes a variable. It must hold MEMWARDEN_DATABASE_URL,
# MEMWARDEN_KEY_STORE_URL and MEMWARDEN_ADMIN_TOKEN. MEMWARDEN_METRICS__TOKEN turns metrics on.
existingSecret: ""

# The text of memwarden.toml. It goes into a ConfigMap, so give its secrets as variables.
config: ""

tls:
  enabled: true # Turn it off only where a mesh encrypts for the pod.
  existingSecret: "" # Required if enabled. Of the type kubernetes.io/tls.

# The name of a KMS that `config` declares, which becomes its default. Empty leaves that to `config`.
kms: ""

# More than one need `persistence` off, or else one ReadWriteMany volume.
replicas: 1
workers: 1
resources:
  requests: {cpu: 500m, memory: 512Mi}
  limits: {memory: 2Gi}

# The volume is for the local KMS's keys. With `kms` set, and no key left there, turn it off.
persistence:
  enabled: true
  existingClaim: ""
  accessMode: ReadWriteOnce # Of the existing claim too.
  storageClass: ""
  size: 5Gi

# Without the sidecar, the shipped policy runs in process.
opa:
  enabled: true
  image:
    repository: openpolicyagent/opa
    digest: "" # Required if enabled. The policy is tested with 1.17.0.
  existingConfigMap: "" # Your own .rego files, which are loaded beside the shipped ones.
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 256Mi}

# Without the job, the server migrates as it starts.
migration:
  enabled: true

# All else is denied.
networkPolicy:
  ingressFrom: [] # Peers that may reach the API: agents, operators and Prometheus.
  egress: [] # Required. Rules for PostgreSQL, and any KMS, store, issuer, model or webhook.
  dns:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: kube-system}
      podSelector:
        matchLabels: {k8s-app: kube-dns}

serviceAccountName: "" # An existing one, for a cloud's workload identity.
podAnnotations: {}
nodeSelector: {}
tolerations: []
