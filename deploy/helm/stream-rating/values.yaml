image:
  repository: stream-rating  # build docker/Dockerfile, and push it where your cluster can pull it
  tag: ""                    # the chart's appVersion
  pullSecrets: []

replicas: 2  # more than there are shards stand idle

broker: ""  # HOST:PORT. Required, unless `config` has it.
appId: ""   # If empty, the app_id in `config`, or else the release's name.

# The settings file, as TOML. See docs/settings.md.
config: ""

# Python files by name, for `transform` or `oauth_token`:  --set-file 'modules.games\.py'=games.py
modules: {}

# Unless `config` or `env` sets http_token, http_token_file or http_public, the chart makes the Secret NAME-http-token.
# Turn this off if one of those comes from `envFrom`.
makeToken: true

# A Secret of yours, mounted at /secrets for settings such as sasl_password_file and tls_ca.
secretName: ""
env: []
envFrom: []  # such as [{secretRef: {name: more-settings}}]
extraVolumes: []
extraVolumeMounts: []

# The history database: a Secret of yours that holds its URL. A changed Secret is used without a restart.
database: {secretName: "", key: url}

# An account of its own lets a cloud grant the workers an identity, as for MSK's IAM.
serviceAccount: {create: true, name: "", annotations: {}, automountToken: false}
annotations: {}  # on the Deployment
podAnnotations: {}
podLabels: {}
service: {annotations: {}}

# Writes APP.TIME.db to a volume claim of yours. It needs memory for the whole app.
backup:
  enabled: false
  schedule: "17 3 * * *"
  claimName: ""
  keepDays: 14
  deadlineSeconds: 1800
  resources:
    requests: {cpu: 500m, memory: 1Gi}

# A worker uses one core, and about 300 MiB plus 600 bytes a player. Leave room to take over a dead one's shards.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}

nodeSelector: {}
tolerations: []

# The first two need the Prometheus Operator, and the last Grafana's dashboard sidecar.
# `auto` means wherever the cluster has the Operator.
serviceMonitor: {enabled: auto, labels: {}}
alerts: {enabled: false, labels: {}}
dashboards: {enabled: false}
