# A real gateway for the specs. TRAEFIK is the program's path on the node, and IMAGE has the C library that it needs.
apiVersion: v1
kind: ServiceAccount
metadata: {name: gateway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: gateway, namespace: NAMESPACE}]
---
apiVersion: v1
kind: Pod
metadata: {name: gateway, labels: {app: gateway}}
spec:
  serviceAccountName: gateway
  terminationGracePeriodSeconds: 1
  containers:
    - name: traefik
      image: IMAGE
      command: [/traefik, --providers.kubernetesgateway, "--entrypoints.web.address=:8000", --global.checknewversion=false]
      volumeMounts: [{name: traefik, mountPath: /traefik}]
  volumes: [{name: traefik, hostPath: {path: TRAEFIK, type: File}}]
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  selector: {app: gateway}
  ports: [{port: 8000}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: NAMESPACE}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: spark}
spec:
  gatewayClassName: NAMESPACE
  listeners: [{name: web, port: 8000, protocol: HTTP}]
---
# The node has no storage class. This volume is for the history server's claim.
apiVersion: v1
kind: PersistentVolume
metadata: {name: NAMESPACE}
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 10Gi}
  claimRef: {namespace: NAMESPACE, name: spark-events}
  hostPath: {path: EVENTS}
