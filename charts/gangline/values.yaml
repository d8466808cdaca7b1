# No image is published: build one from the Dockerfile.
image: gangline:0.1.0
imagePullSecrets: []
# For the controller, as in [--require-queue, --patience=7200]. `gangline controller --help` lists them.
flags: []
resources:
  requests: {cpu: 250m, memory: 640Mi}
  limits: {memory: 2Gi}
# These two hold for the dashboard too.
nodeSelector: {}
tolerations: []

policies:
  # Makes every GPU wait for its queue: v1 from Kubernetes 1.36, or v1beta1 where that is turned on.
  mutating: ""
  # Refuses a GPU pod that goes round a default queue.
  denyUnqueuedGpus: false

# The fields of a teams file, so that `--values teams.yaml` takes one as it is.
pools: {}
priorities: {}
defaults: {}
teams: {}

monitoring:
  # These two need the Prometheus operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A job that has waited so many seconds raises an alert.
  longestWait: 43200
  # A ConfigMap that Grafana's sidecar picks up.
  grafana: false
  # For those three, as in {release: kube-prometheus-stack}.
  labels: {}

dashboard:
  enabled: false
  # Where browsers reach it, as in https://gangline.example.com.
  publicUrl: ""
  # The container of a login proxy, which listens on proxyPort and passes on to http://127.0.0.1:8270.
  proxy: {}
  proxyPort: 4180
  # For that container.
  volumes: []
  # The proxy must set both of these itself, and let no client's own through.
  userHeader: X-Forwarded-Email
  groupsHeader: X-Forwarded-Groups
  # What the API server puts before the same names, as in "oidc:".
  userPrefix: ""
  groupsPrefix: ""
  resources:
    requests: {cpu: 250m, memory: 640Mi}
    limits: {memory: 2Gi}
