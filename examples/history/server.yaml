# A history server for one namespace, and the policy that sends its jobs' event logs there. See docs/ui.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: spark-events
spec:
  # The drivers write to it from any node.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spark-history
spec:
  # Only one server may clean the directory.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: spark-history}
  template:
    metadata:
      labels: {app: spark-history}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 185, fsGroup: 185, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: server
          image: spark:4.1.2
          command: [/opt/spark/bin/spark-class, org.apache.spark.deploy.history.HistoryServer]
          env:
            - name: SPARK_HISTORY_OPTS
              value: >-
                -Dspark.history.fs.logDirectory=file:///spark-events
                -Dspark.history.fs.cleaner.enabled=true
                -Dspark.history.fs.cleaner.maxAge=14d
          ports: [{name: http, containerPort: 18080}]
          readinessProbe:
            httpGet: {path: /api/v1/version, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: events, mountPath: /spark-events}]
      volumes:
        - name: events
          persistentVolumeClaim: {claimName: spark-events}
---
apiVersion: v1
kind: Service
metadata:
  name: spark-history
spec:
  selector: {app: spark-history}
  ports: [{name: http, port: 18080, targetPort: http}]
---
apiVersion: stoker-operator.github.io/v1alpha1
kind: SparkPolicy
metadata:
  name: history
spec:
  namespaceSelector:
    matchLabels: {spark-history: enabled}
  defaults:
    sparkConf:
      spark.eventLog.enabled: "true"
      spark.eventLog.dir: file:///spark-events
    driverTemplate:
      spec:
        securityContext: {fsGroup: 185}
        containers:
          - name: spark
            volumeMounts: [{name: spark-events, mountPath: /spark-events}]
        volumes:
          - name: spark-events
            persistentVolumeClaim: {claimName: spark-events}
