apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: orders
  namespace: ads
  labels: {kueue.x-k8s.io/queue-name: spark}
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}", team: ads}
  finalizers: [sparkapplications.spark.apache.org/finalizer]
  resourceVersion: "7"
spec:
  runtimeVersions: {sparkVersion: 4.1.2, scalaVersion: "2.13"}
  mainClass: com.example.Orders
  jars: local:///app/orders.jar, local:///app/lib.jar
  driverArgs: ["2026-01-31", ""]
  proxyUser: ana
  deploymentMode: ClusterMode
  suspend: true
  sparkConf:
    spark.kubernetes.container.image: spark:{{SPARK_VERSION}}
    spark.kubernetes.executor.container.image: spark:{{SPARK_VERSION}}-gpu
    spark.kubernetes.executor.podTemplateFile: /replaced.yaml
    spark.kubernetes.namespace: ads
    spark.master: k8s://https://kubernetes.default.svc
    spark.io.encryption.enabled: "false"
  driverSpec:
    podTemplateSpec:
      spec:
        containers:
          - volumeMounts: [{name: metrics, mountPath: /etc/metrics}]
          - {name: agent, image: agent, securityContext: {privileged: true}}
        volumes: [{name: metrics, configMap: {name: orders-metrics}}]
  executorSpec:
    podTemplateSpec:
      spec: {priorityClassName: batch}
  configMapSpecs:
    - {name: orders-metrics, labels: {a: b}, data: {metrics.properties: "a=b\n"}}
  driverServiceIngressList:
    - serviceMetadata: {name: orders-ui}
      serviceSpec: {ports: [{port: 80, targetPort: 4040}]}
      ingressSpec: {ingressClassName: traefik}
  driverGrpcRouteList:
    - serviceMetadata: {name: orders-connect}
      serviceSpec: {ports: [{port: 15002}], selector: {own: selector}}
      grpcRouteMetadata: {name: connect}
      grpcRouteSpec: {parentRefs: [{name: gateway}]}
  applicationTolerations:
    restartConfig: {restartPolicy: OnFailure}
    applicationTimeoutConfig: {driverStartTimeoutMillis: 90001}
    resourceRetainPolicy: Always
    resourceRetainDurationMillis: -1
    ttlAfterStopMillis: 60000
status:
  currentState: {currentStateSummary: Succeeded}
