# Turns on every optional part, with values that YAML or Helm could mangle.
commonLabels: {team: "7"}
image:
  registry: example.com
  repository: data/stoker
  tag: v9
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullSecrets: [{name: pull}]
crds: {sparkCluster: true}
spark:
  jobNamespaces: [etl, "123"]
  jobNamespaceSelector: team in (a,b)
  serviceAccount: {name: spark-operator-spark, annotations: {role: reader}}
enforceQuota:
  enabled: true
  namespaceSelector: {matchLabels: {team: "7"}}
  serviceAccounts: [airflow]
multiKueue: {manager: {enabled: true}, worker: {enabled: true}}
controller:
  workers: 3
  logLevel: 2
  requireQueue: true
  burstPriority: -2000000000
  eventRefreshInterval: 0
  defaultTimeToLiveSeconds: 2592000
  uiIngress:
    enable: true
    urlFormat: "{{$appName}}.example.com"
    ingressClassName: nginx
    tls: [{hosts: ["*.example.com"], secretName: wildcard}]
    annotations: {a: "b: c"}
  routes:
    gateway: gateways/public/https
    uiURLFormat: "https://spark.example.com/{{$appNamespace}}/{{$appName}}"
    connectHostFormat: "{{$appName}}.{{$appNamespace}}.example.com"
  historyURLFormat: "https://history.example.com/history/{{$appId}}"
  batchScheduler: {enable: true, kubeSchedulerNames: [one, two], default: volcano}
  pprof: {enable: true}
  extraArgs: [--cache-sync-timeout=5m]
  serviceAccount: {annotations: {role: operator}}
  podDisruptionBudget: {minAvailable: 50%}
  labels: {tier: "1"}
  annotations: {note: "true"}
  env: [{name: TZ, value: UTC}]
  envFrom: [{configMapRef: {name: settings}}]
  volumes: [{name: scratch, emptyDir: {}}]
  volumeMounts: [{name: scratch, mountPath: /scratch}]
  nodeSelector: {pool: system}
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}]}}
  tolerations: [{key: system, operator: Exists}]
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}]
  priorityClassName: system-cluster-critical
prometheus:
  metrics: {prefix: my-, certSecret: metrics-cert, readers: [{name: prometheus, namespace: monitoring}]}
  serviceMonitor: {create: true, labels: {release: prometheus}}
  prometheusRule: {create: true}
  grafanaDashboard: {create: true}
