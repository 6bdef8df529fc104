# Submit this to the manager. See docs/multikueue.md.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: pi
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: fleet
spec:
  managedBy: kueue.x-k8s.io/multikueue
  type: Python
  sparkVersion: 4.1.2
  image: spark:4.1.2
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  arguments: ["10"]
  driver:
    serviceAccount: stoker-spark
    coreRequest: 100m
    memory: 512m
  executor:
    instances: 1
    coreRequest: 100m
    memory: 512m
