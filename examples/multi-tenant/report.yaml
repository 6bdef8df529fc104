# Needs all of its team's quota, so it takes back what the other team borrowed.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: report
  namespace: team-b
spec:
  type: Python
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  arguments: ["10000"]
  executor:
    instances: 3
