# Two teams that lend each other idle quota. See docs/multi-tenancy.md.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: general
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: team-a
spec:
  cohortName: spark
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: team-a
  preemption:
    # Lets a waiting job take quota back from this team's burst executors.
    withinClusterQueue: LowerPriority
    # Lets this team take back all that the other has borrowed, whatever the priorities. Kueue takes bursts first.
    reclaimWithinCohort: Any
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources:
            - {name: cpu, nominalQuota: 4, borrowingLimit: 3}
            - {name: memory, nominalQuota: 16Gi, borrowingLimit: 12Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: team-b
spec:
  cohortName: spark
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: team-b
  preemption:
    withinClusterQueue: LowerPriority
    reclaimWithinCohort: Any
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: general
          resources:
            - {name: cpu, nominalQuota: 4, borrowingLimit: 3}
            - {name: memory, nominalQuota: 16Gi, borrowingLimit: 12Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: spark
  namespace: team-a
spec:
  clusterQueue: team-a
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: spark
  namespace: team-b
spec:
  clusterQueue: team-b
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata:
  name: production
value: 1000
description: Jobs with a deadline. They preempt jobs without a class, whose priority is 0.
