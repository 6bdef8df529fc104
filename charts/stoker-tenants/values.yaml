# README.md describes every value.
tenants: {}

# What every tenant gets, unless its own entry says otherwise.
common:
  createNamespace: true
  namespaceLabels:
    pod-security.kubernetes.io/enforce: baseline
  queue: spark
  cohort: spark
  flavor: general
  quota: {}
  borrowingLimit: {}
  clusterQueueSpec: {}
  serviceAccount: stoker-spark
  serviceAccountAnnotations: {}
  editors: []
  viewers: []
  policy: {}

createFlavors: true
priorityClasses: {}
# The prefix of the ClusterRoles that Stoker's own chart has created.
stokerFullname: stoker
