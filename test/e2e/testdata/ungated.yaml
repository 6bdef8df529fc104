# An executor template without Stoker's scheduling gate.
apiVersion: v1
kind: Pod
spec:
  containers: [{name: spark-kubernetes-executor}]
