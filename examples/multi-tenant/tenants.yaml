# Values for charts/stoker-tenants: two teams that lend each other idle quota. See docs/multi-tenancy.md.
# The amounts are small enough for the local cluster.
tenants:
  team-a:
    editors: [{kind: Group, name: team-a}]
  team-b:
    editors: [{kind: Group, name: team-b}]

common:
  quota: {cpu: 400m, memory: 4Gi}
  borrowingLimit: {cpu: 300m, memory: 3Gi}
  policy:
    defaults:
      image: spark:4.1.2
      sparkConf:
        spark.driver.memory: 512m
        spark.executor.memory: 512m
        spark.kubernetes.driver.request.cores: 100m
        spark.kubernetes.executor.request.cores: 100m
    limits:
      maxExecutors: 10
      maxPodResources: {cpu: 400m, memory: 4Gi}
      priorityClasses: [production]

# Jobs with a deadline. They preempt jobs without a class, whose priority is 0.
priorityClasses: {production: 1000}
