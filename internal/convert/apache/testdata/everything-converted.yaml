- apiVersion: v1
  kind: ConfigMap
  metadata: {name: orders-metrics, namespace: ads, labels: {a: b}, annotations: &dependent {stoker-operator.github.io/remove-with-job: "true"}}
  data: {metrics.properties: "a=b\n"}
- apiVersion: v1
  kind: Service
  metadata: {name: orders-ui, namespace: ads, annotations: *dependent}
  spec:
    ports: [{port: 80, targetPort: 4040}]
    selector: {sparkoperator.k8s.io/app-name: orders, spark-role: driver}
  status: {loadBalancer: {}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: orders-ui, namespace: ads, annotations: *dependent}
  spec:
    ingressClassName: traefik
    rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: orders-ui, port: {number: 80}}}}]}}]
  status: {loadBalancer: {}}
- apiVersion: v1
  kind: Service
  metadata: {name: orders-connect, namespace: ads, annotations: *dependent}
  spec: {ports: [{port: 15002, targetPort: 0}], selector: {own: selector}}
  status: {loadBalancer: {}}
- apiVersion: gateway.networking.k8s.io/v1
  kind: GRPCRoute
  metadata: {name: connect, namespace: ads, annotations: *dependent}
  spec: {parentRefs: [{name: gateway}], rules: [{backendRefs: [{name: orders-connect, port: 15002}]}]}
- apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  metadata: {name: orders, namespace: ads, labels: {kueue.x-k8s.io/queue-name: spark}, annotations: {team: ads}}
  spec:
    sparkVersion: 4.1.2
    mainClass: com.example.Orders
    mainApplicationFile: local:///app/orders.jar
    arguments: ["2026-01-31", ""]
    proxyUser: ana
    suspend: true
    sparkConf:
      spark.authenticate: "true"
      spark.executor.instances: "2"
      spark.io.encryption.enabled: "false"
      spark.jars: local:///app/lib.jar
      spark.kubernetes.container.image: spark:{{SPARK_VERSION}}
      spark.kubernetes.driver.annotateExitException: "true"
      spark.kubernetes.executor.container.image: spark:{{SPARK_VERSION}}-gpu
      spark.kubernetes.executor.useDriverPodIP: "true"
    driver:
      template:
        metadata: {}
        spec:
          containers:
            - name: ""
              resources: {}
              securityContext: {allowPrivilegeEscalation: false}
              volumeMounts: [{name: metrics, mountPath: /etc/metrics}]
            - {name: agent, image: agent, resources: {}, securityContext: {privileged: true}}
          volumes: [{name: metrics, configMap: {name: orders-metrics}}]
    executor:
      template: {metadata: {}, spec: {containers: null, priorityClassName: batch}}
    restartPolicy:
      type: OnFailure
      onFailureRetries: 3
      onFailureRetryInterval: 30
      onSubmissionFailureRetries: 3
      onSubmissionFailureRetryInterval: 30
    startDeadlineSeconds: 91
    timeToLiveSeconds: 60
