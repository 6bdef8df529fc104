{{- if .Values.enforceQuota.enabled }}
{{- $name := include "stoker.enforceQuota.name" . }}
{{- $operator := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "stoker.controller.serviceAccount" .) }}
{{- $accounts := concat (list (include "stoker.spark.serviceAccount" .) "stoker-spark") .Values.enforceQuota.serviceAccounts | uniq }}
# It has no rights. The operator lists the drivers that run without a queue in its annotations.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stoker.labels" . | nindent 4 }}
automountServiceAccountToken: false
{{- if .Values.controller.rbac.create }}
{{- $rules := list (dict "apiGroups" (list "") "resources" (list "serviceaccounts") "resourceNames" (list $name) "verbs" (list "patch")) }}
{{- include "stoker.grant" (dict "root" . "name" $name "namespace" .Release.Namespace "account" (include "stoker.controller.serviceAccount" .) "rules" $rules) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "stoker.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: ServiceAccount}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  matchConditions:
    - name: not-the-operator
      expression: request.userInfo.username != {{ squote $operator }}
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: gated
      expression: object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'stoker-operator.github.io/quota')
    - name: role
      expression: variables.labels[?'spark-role'].orValue('')
    - name: accountPrefix
      expression: "'system:serviceaccount:' + request.namespace + ':'"
    - name: byDriverAccount
      expression: >-
        {{ toJson $accounts }}.exists(name, request.userInfo.username == variables.accountPrefix + name)
    # The API server takes the pod's name from the token, so no caller can choose it.
    - name: byUnqueuedDriver
      expression: >-
        request.userInfo.username.startsWith(variables.accountPrefix) &&
        request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([]).exists(pod,
          ['stoker-operator.github.io/unqueued-sparkapplications', 'stoker-operator.github.io/unqueued-sparkconnects'].exists(list,
            (' ' + params.metadata.?annotations[?list].orValue('') + ' ').contains(' ' + request.namespace + '/' + pod + ' ')))
    - name: newSparkPod
      expression: >-
        request.operation == 'CREATE' &&
        (variables.role in ['driver', 'executor'] || 'spark-app-selector' in variables.labels || variables.byDriverAccount) &&
        !variables.byUnqueuedDriver
    # Stoker sees a pod by these labels. It knows an executor that has lost its owner by its name.
    - name: stokersExecutor
      expression: >-
        variables.role == 'executor' &&
        variables.labels[?'sparkoperator.k8s.io/launched-by-spark-operator'].orValue('') == 'true' &&
        ['owner-kind', 'owner-name', 'owner-uid'].all(key, 'stoker-operator.github.io/' + key in variables.labels) &&
        object.metadata.name.endsWith('-exec-' + variables.labels[?'spark-exec-id'].orValue('')) &&
        ['pod-name', 'workload'].all(key, !('stoker-operator.github.io/' + key in variables.annotations)) &&
        !('statefulset.kubernetes.io/pod-name' in variables.labels)
    - name: changesStokersPod
      expression: request.operation == 'UPDATE' && 'stoker-operator.github.io/owner-uid' in variables.oldLabels
    - name: fixedLabels
      expression: >-
        ['spark-role', 'spark-exec-id', 'sparkoperator.k8s.io/launched-by-spark-operator', 'sparkoperator.k8s.io/app-name',
         'sparkoperator.k8s.io/connect-name', 'sparkoperator.k8s.io/submission-id', 'statefulset.kubernetes.io/pod-name',
         'kueue.x-k8s.io/podset']
  validations:
    - expression: "!variables.newSparkPod || variables.role != 'driver'"
      reason: Forbidden
      message: >-
        Spark runs only under quota in this namespace, so Stoker has to create its driver. Replace spark-submit with
        `kubectl stoker submit`, which takes the same arguments, or create a SparkApplication.
    - expression: "!variables.newSparkPod || variables.stokersExecutor"
      reason: Forbidden
      message: >-
        Spark runs only under quota in this namespace, and this pod is no executor of a job that Stoker runs. Start the job with
        `kubectl stoker submit` or a SparkApplication, or use a SparkConnect in place of client mode. In a job, leave the executors'
        labels alone. Create other pods with another account than the driver's.
    - expression: "!variables.newSparkPod || variables.gated"
      reason: Forbidden
      message: >-
        An executor needs the scheduling gate stoker-operator.github.io/quota, with which it waits for quota.
        Leave spark.kubernetes.executor.podTemplateFile alone, and shape the pod with spec.executor.template.
    - expression: >-
        request.operation != 'UPDATE' || variables.gated ||
        !oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'stoker-operator.github.io/quota')
      reason: Forbidden
      message: >-
        Only Stoker lifts the scheduling gate stoker-operator.github.io/quota, once the pod has quota.
        `kubectl stoker queue` shows what it waits for.
    - expression: >-
        !variables.changesStokersPod ||
        variables.fixedLabels.all(key, variables.labels[?key] == variables.oldLabels[?key]) &&
        [[variables.labels, variables.oldLabels], [variables.oldLabels, variables.labels],
         [variables.annotations, variables.oldAnnotations], [variables.oldAnnotations, variables.annotations]].all(pair,
          pair[0].all(key, !key.startsWith('stoker-operator.github.io/') || pair[0][?key] == pair[1][?key]))
      reason: Forbidden
      message: >-
        Stoker charges a pod by Spark's labels and its own labels and annotations, so those cannot be changed.
        To stop the pod, delete it.
{{- $selectors := list (.Values.enforceQuota.namespaceSelector | default (dict "matchLabels" (dict "stoker-operator.github.io/tenant" "true"))) }}
{{- with .Values.spark.jobNamespaces | default list | compact }}
{{- $selectors = append $selectors (dict "matchExpressions" (list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .))) }}
{{- end }}
{{- range $i, $selector := $selectors }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ index (list "selected" "listed") $i }}
  labels: {{- include "stoker.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  paramRef:
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
    # Without the account, Deny would refuse every pod in these namespaces, Spark's or not.
    parameterNotFoundAction: Allow
  matchResources:
    namespaceSelector: {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
