# Outranks backfill, and needs all of the team's own quota.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: billing
  namespace: team-a
  labels:
    kueue.x-k8s.io/priority-class: production
spec:
  type: Python
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  arguments: ["100"]
  executor:
    instances: 3
