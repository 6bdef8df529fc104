# A policy for teams that are not trusted. See docs/policies.md. Put in your own registry, and your own sizes.
apiVersion: stoker-operator.github.io/v1alpha1
kind: SparkPolicy
metadata:
  name: strict
spec:
  namespaceSelector:
    matchLabels: {stoker-operator.github.io/tenant: "true"}
  defaults:
    queue: spark
    image: registry.example.com/spark:4.1.2
    serviceAccount: stoker-spark
    timeToLiveSeconds: 604800
  enforced:
    sparkConf:
      spark.authenticate: "true"
      spark.network.crypto.enabled: "true"
  limits:
    maxExecutors: 200
    maxPodResources: {cpu: "16", memory: 64Gi}
    maxActiveDeadlineSeconds: 86400
    imagePrefixes: [registry.example.com]
    serviceAccounts: [stoker-spark]
    priorityClasses: [production]
    forbiddenConf:
      # Accounts, credentials, images and the master: the keys that Kubeflow's webhook denies, and their siblings.
      - spark.kubernetes.authenticate.*
      - spark.kubernetes.*container.image
      - spark.master
      - spark.kubernetes.driver.master
      # Classes that would change the executors' pods.
      - spark.kubernetes.executor.pod.featureSteps
