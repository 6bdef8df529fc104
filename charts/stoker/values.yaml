# README.md describes every value.
nameOverride: ""
fullnameOverride: ""
commonLabels: {}

image:
  registry: localhost
  repository: stoker
  # Empty means the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

crds:
  install: true
  # Off, because the Apache Spark Kubernetes Operator may own this CRD.
  sparkCluster: false

spark:
  # An entry "" means all namespaces. Each named one must exist.
  jobNamespaces: [default]
  # Namespaces with these labels are served too, for example "spark=true".
  jobNamespaceSelector: ""
  serviceAccount:
    create: true
    # Empty means <fullname>-spark.
    name: ""
    annotations: {}
    automountServiceAccountToken: true
  rbac:
    create: true

userRoles:
  create: true
  aggregate: true

enforceQuota:
  enabled: false
  # Empty means the namespaces with the label stoker-operator.github.io/tenant=true. Those named in spark.jobNamespaces count too.
  namespaceSelector: {}
  # Drivers' accounts besides spark.serviceAccount.name.
  serviceAccounts: []

multiKueue:
  manager:
    enabled: false
    kueueServiceAccount: kueue-controller-manager
    kueueNamespace: kueue-system
  worker:
    enabled: false
    # The kinds of the manager's other integrations. Its Kueue disconnects from a worker where it cannot watch them.
    watch:
      - {apiGroups: [batch], resources: [jobs]}

controller:
  replicas: 2
  workers: 10
  logLevel: info
  logEncoder: json
  kubeAPIQPS: 0
  kubeAPIBurst: 100

  requireQueue: false
  burstPriority: -1000000
  maxPendingBursts: 4
  eventRefreshInterval: 30m
  stuckDriverTimeout: 5m
  driverPodCreationGracePeriod: 10s
  sidecarGracePeriod: 10s
  lostPodTimeout: 5m
  maxTerminationGrace: 5m
  dryRunExecutors: true
  maxRetryBackoff: 5m
  maxTrackedExecutorPerApp: 5000
  defaultTimeToLiveSeconds: 0

  leaderElection:
    enable: true
    leaseDuration: 15s
    renewDeadline: 10s
    retryPeriod: 2s
  uiService:
    enable: true
  uiIngress:
    enable: false
    urlFormat: ""
    ingressClassName: ""
    tls: []
    annotations: {}
  routes:
    gateway: ""
    uiURLFormat: ""
    connectHostFormat: ""
  historyURLFormat: ""
  readDriverLogs: true
  driverPodDisruptionBudget:
    enable: false
  batchScheduler:
    enable: false
    kubeSchedulerNames: []
    default: ""
  pprof:
    enable: false
    port: 6060
  extraArgs: []

  serviceAccount:
    create: true
    name: ""
    annotations: {}
  rbac:
    create: true
  podDisruptionBudget:
    enable: true
    minAvailable: 1

  labels: {}
  annotations: {}
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  affinity: {}
  tolerations: []
  # Empty spreads the replicas over nodes where it can.
  topologySpreadConstraints: []
  priorityClassName: ""
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      memory: 1Gi
  podSecurityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]

hook:
  releaseFinalizers: true

prometheus:
  metrics:
    enable: true
    secure: true
    # A Secret with tls.crt, tls.key and ca.crt. Empty means a self-signed certificate.
    certSecret: ""
    port: 8080
    portName: metrics
    prefix: ""
    labels: app_type
    jobSubmitLatencyBuckets: "0.5,1,2,4,8,16,32,64,128,256"
    jobStartLatencyBuckets: "30,60,90,120,150,180,210,240,270,300"
    # Service accounts that may scrape, each as {name, namespace}.
    readers: []
  serviceMonitor:
    create: false
    labels: {}
    interval: 30s
  prometheusRule:
    create: false
    labels: {}
  grafanaDashboard:
    create: false
    labels:
      grafana_dashboard: "1"
