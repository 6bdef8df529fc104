# Generated from charts/stoker by hack/sync-chart. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stoker-controller
  namespace: "stoker-system"
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
  name: stoker-controller
rules:
  - apiGroups:
    - ""
    resources:
    - configmaps
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - ""
    resources:
    - resourcequotas
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - persistentvolumeclaims
    verbs:
    - create
    - delete
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - ""
    resources:
    - services
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - ""
    resources:
    - pods/log
    verbs:
    - get
  - apiGroups:
    - ""
    resources:
    - pods/resize
    verbs:
    - patch
  - apiGroups:
    - apps
    resources:
    - statefulsets
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - gateway.networking.k8s.io
    resources:
    - grpcroutes
    verbs:
    - create
    - delete
    - get
    - patch
  - apiGroups:
    - gateway.networking.k8s.io
    resources:
    - httproutes
    verbs:
    - create
    - delete
    - get
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - localqueues
    verbs:
    - list
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - workloads
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - workloads/status
    verbs:
    - patch
  - apiGroups:
    - networking.k8s.io
    resources:
    - ingresses
    verbs:
    - create
    - delete
    - get
    - list
    - watch
  - apiGroups:
    - networking.k8s.io
    resources:
    - networkpolicies
    verbs:
    - create
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - scheduling.volcano.sh
    - scheduling.x-k8s.io
    resources:
    - podgroups
    verbs:
    - create
    - delete
    - get
  - apiGroups:
    - spark.apache.org
    resources:
    - sparkclusters
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - spark.apache.org
    resources:
    - sparkclusters/finalizers
    verbs:
    - update
  - apiGroups:
    - spark.apache.org
    resources:
    - sparkclusters/status
    verbs:
    - update
  - apiGroups:
    - sparkoperator.k8s.io
    resources:
    - scheduledsparkapplications
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - sparkoperator.k8s.io
    resources:
    - sparkconnects
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - sparkoperator.k8s.io
    resources:
    - scheduledsparkapplications/finalizers
    verbs:
    - update
  - apiGroups:
    - sparkoperator.k8s.io
    resources:
    - scheduledsparkapplications/status
    verbs:
    - update
  - apiGroups:
    - sparkoperator.k8s.io
    resources:
    - sparkapplications/finalizers
    verbs:
    - update
  - apiGroups:
    - sparkoperator.k8s.io
    resources:
    - sparkapplications/status
    verbs:
    - update
  - apiGroups:
    - sparkoperator.k8s.io
    resources:
    - sparkconnects/finalizers
    verbs:
    - update
  - apiGroups:
    - sparkoperator.k8s.io
    resources:
    - sparkconnects/status
    verbs:
    - update
  - apiGroups:
    - sparkoperator.k8s.io
    resources:
    - sparkapplications
    verbs:
    - create
    - delete
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - namespaces
    verbs:
    - list
    - watch
  - apiGroups:
    - apiextensions.k8s.io
    resources:
    - customresourcedefinitions
    verbs:
    - list
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - clusterqueues
    verbs:
    - list
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - resourceflavors
    verbs:
    - list
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - workloadpriorityclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - stoker-operator.github.io
    resources:
    - sparkpolicies
    verbs:
    - list
    - watch
  - apiGroups:
    - stoker-operator.github.io
    resources:
    - sparkpolicies/status
    verbs:
    - update
  - apiGroups:
    - authentication.k8s.io
    resources:
    - tokenreviews
    verbs:
    - create
  - apiGroups:
    - authorization.k8s.io
    resources:
    - subjectaccessreviews
    verbs:
    - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
  name: stoker-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stoker-controller
subjects:
  - kind: ServiceAccount
    name: stoker-controller
    namespace: "stoker-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
  name: stoker-election
  namespace: stoker-system
rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - stoker-controller
    resources:
    - leases
    verbs:
    - get
    - update
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
  name: stoker-election
  namespace: stoker-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stoker-election
subjects:
  - kind: ServiceAccount
    name: stoker-controller
    namespace: "stoker-system"
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stoker-controller
  namespace: "stoker-system"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "stoker"
      app.kubernetes.io/instance: "stoker"
      app.kubernetes.io/component: controller
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stoker-controller
  namespace: "stoker-system"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: "stoker"
      app.kubernetes.io/instance: "stoker"
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: stoker
        app.kubernetes.io/name: stoker
    spec:
      serviceAccountName: stoker-controller
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/component: controller
              app.kubernetes.io/instance: stoker
              app.kubernetes.io/name: stoker
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: controller
          image: localhost/stoker:v0.1.0-dev
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          args:
            - --zap-log-level=info
            - --zap-encoder=json
            - --controller-threads=10
            - --kube-api-qps=0
            - --kube-api-burst=100
            - --health-probe-bind-address=:8081
            - --enable-spark-cluster=true
            - --require-queue=false
            - --burst-priority=-1000000
            - --max-pending-bursts=4
            - --event-refresh-interval=30m
            - --stuck-driver-timeout=5m
            - --driver-pod-creation-grace-period=10s
            - --sidecar-grace-period=10s
            - --lost-pod-timeout=5m
            - --max-termination-grace=5m
            - --dry-run-executors=true
            - --max-retry-backoff=5m
            - --max-tracked-executor-per-app=5000
            - --default-time-to-live-seconds=0
            - --enable-ui-service=true
            - --enable-driver-pdb=false
            - --leader-elect=true
            - --leader-election-lock-name=stoker-controller
            - --leader-election-lease-duration=15s
            - --leader-election-renew-deadline=10s
            - --leader-election-retry-period=2s
            - --leader-election-lock-namespace=$(POD_NAMESPACE)
            - --read-driver-logs=true
            - --metrics-bind-address=:8080
            - --metrics-secure=true
            - "--metrics-labels=app_type"
            - --metrics-job-submit-latency-buckets=0.5,1,2,4,8,16,32,64,128,256
            - --metrics-job-start-latency-buckets=30,60,90,120,150,180,210,240,270,300
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
          ports:
            - name: health
              containerPort: 8081
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stoker-metrics-reader
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: v1
kind: Service
metadata:
  name: stoker-metrics
  namespace: "stoker-system"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
spec:
  selector:
    app.kubernetes.io/name: "stoker"
    app.kubernetes.io/instance: "stoker"
    app.kubernetes.io/component: controller
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stoker-editor
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [spark.apache.org]
    resources: [sparkclusters]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [spark.apache.org]
    resources: [sparkclusters/status]
    verbs: [get]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [scheduledsparkapplications]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [scheduledsparkapplications/status]
    verbs: [get]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications/status]
    verbs: [get]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkconnects]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkconnects/status]
    verbs: [get]
  - apiGroups: [""]
    resources: [events, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues, workloads]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stoker-viewer
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [spark.apache.org]
    resources: [sparkclusters]
    verbs: [get, list, watch]
  - apiGroups: [spark.apache.org]
    resources: [sparkclusters/status]
    verbs: [get]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [scheduledsparkapplications]
    verbs: [get, list, watch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [scheduledsparkapplications/status]
    verbs: [get]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get, list, watch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications/status]
    verbs: [get]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkconnects]
    verbs: [get, list, watch]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkconnects/status]
    verbs: [get]
  - apiGroups: [""]
    resources: [events, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues, workloads]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stoker-policy-viewer
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
rules:
  - apiGroups: [stoker-operator.github.io]
    resources: [sparkpolicies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stoker-driver
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
rules:
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, pods, services]
    verbs: [create, delete, deletecollection, get, list, patch, update, watch]
