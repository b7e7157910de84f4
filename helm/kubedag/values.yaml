# The image of the controller and of the tasks' sidecar. docs/install.md shows how to build it.
image:
  repository: kubedag
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent # also for tasks
imagePullSecrets: [] # for the controller; tasks get theirs from tasks.podDefaults

# The namespaces whose Dags this install runs. Empty means the whole cluster.
watchNamespaces: []
# Namespaces to leave to another install. Globs such as team-* work.
excludeNamespaces: []

# A namespace that is created again or restored has a new UID, and none of the old one's history. Each entry here is
# NAMESPACE: ITS_NEW_UID. See docs/operations.md.
namespaceHistory:
  inherit: {} # it gets that history
  decline: {} # a restored one starts afresh

# More than one needs PostgreSQL. One replica leads, and the others stand by.
replicas: 1

# With neither set, the database is SQLite on the volume below.
database:
  url: "" # postgresql://USER:PASSWORD@HOST/DATABASE; the chart stores it in a Secret
  existingSecret: "" # or the name of a Secret that holds the URL
  existingSecretKey: url
  # The room that kubedag keeps its history within. Logs get half of it, and old runs go before it is full.
  # Default: persistence.size, or all of an existing claim. On PostgreSQL, logs get 5Gi and no run goes early.
  size: ""

persistence:
  size: 10Gi
  storageClass: null # null: the cluster's default, or else its only class; "": none
  existingClaim: ""

# The files that tasks save, the cache and stored packages. See docs/files.md.
storage:
  url: "" # s3://BUCKET/PREFIX, gs://… or az://…, with credentials in envFrom; default: the volume above, or PostgreSQL
  size: "" # for all namespaces; default: half of the database's room, and no limit with a URL
  namespaceLimit: "" # default: 80% of that, and 100Gi with a URL

# With storage.url, SQLite is backed up there. See docs/operations.md.
backups:
  every: 24h
  keep: 7 # 0: make none
  restoreFrom: "" # the URL of a backup, which replaces the database once

tasks:
  image: "" # for tasks that name none; default: the image above
  airflowImage: "" # for tasks that need Airflow; default: the image above, with -airflow after the repository
  maxPods: 256 # task pods at once, over all namespaces
  startTimeout: 900 # seconds that a pod may take to start
  imagePullTimeout: 60 # seconds that a pod may keep failing to pull its image
  storageClass: "" # for workspaces that name none; default: the cluster's default, or else its only class
  podDefaults: {} # a pod template that every task pod starts from

logUrl: "" # such as s3://BUCKET/PREFIX, gs://… or az://…, with credentials in envFrom; default: the database
logLimit: 256Mi # a log in the database is whole up to this size, and beyond it also keeps its last 4Mi
baseUrl: "" # where users reach the pages, for links in alerts and for sign-in; default: the Ingress's host

# Sign-in to the pages with OIDC. Register the redirect address BASE_URL/sso/callback. See docs/sso.md.
oidc:
  issuer: "" # https://…
  clientId: ""
  existingSecret: "" # the name of a Secret that holds the client secret
  existingSecretKey: clientSecret
  scopes: [openid, email, profile] # some providers need groups, and offline_access for renewals
  usernameClaim: email
  usernamePrefix: "oidc:" # so that no name at the provider is that of one of the cluster's own users
  groupsClaim: groups # "": none
  groupsPrefix: "oidc:"
  sessionLifetime: 8h
  ca: "" # a private CA's certificate, in PEM

crds:
  install: true # false for a second install in the same cluster

rbac:
  userRoles: true # ClusterRoles for viewers and editors, aggregated to view, edit and admin
  # Who may reach the API through Kubernetes, as the command line does. Default: [system:authenticated], and none on GKE.
  proxyGroups: null

serviceAccount:
  annotations: {}

# For the ports https and metrics: a Secret with tls.crt, tls.key and ca.crt, for SERVICE.NAMESPACE.svc.
tlsSecret: "" # default: each replica signs its own

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

# Needs the Prometheus operator.
monitoring:
  enabled: false
  interval: 30s
  alerts: true
  labels: {}

# The controller's pod.
resources:
  requests: {cpu: 100m, memory: 192Mi}
  limits: {memory: 1280Mi}
podSecurityContext: # on OpenShift, each 65532 is left out
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
env: []
envFrom: []
volumes: []
volumeMounts: []
initContainers: [] # with restartPolicy: Always, one runs beside the controller, as a database's proxy must
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
