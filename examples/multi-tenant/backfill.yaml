# Needs two pods to start, and grows into whatever is idle. Its team's policy gives it a queue, an image, an account and sizes.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: backfill
  namespace: team-a
spec:
  type: Python
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  arguments: ["20000"]
  dynamicAllocation:
    enabled: true
