{{/*
A role and its binding to one service account: a Role in .namespace, or without one a ClusterRole.
Takes root, name, rules, account, and optionally namespace, accountNamespace and annotations.
*/}}
{{- define "stoker.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" .name "labels" (include "stoker.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account }}
    namespace: {{ .accountNamespace | default .root.Release.Namespace | quote }}
{{- end }}

{{/* Like stoker.grant, in every namespace that the operator serves. Also takes clusterRules, which hold cluster-wide in any mode. */}}
{{- define "stoker.grantInJobNamespaces" -}}
{{- if eq (include "stoker.namespaceMode" .root) "list" }}
{{- range .root.Values.spark.jobNamespaces }}
{{- include "stoker.grant" (set (omit $ "clusterRules") "namespace" .) }}
{{- end }}
{{- with .clusterRules }}
{{- include "stoker.grant" (set (omit $ "rules") "rules" .) }}
{{- end }}
{{- else }}
{{- include "stoker.grant" (set (omit . "rules") "rules" (concat .rules .clusterRules)) }}
{{- end }}
{{- end }}

{{/* The generated rules, as YAML with the keys "namespaced" and "cluster", less the rights that these values leave unused. */}}
{{- define "stoker.controller.rules" -}}
{{- $clusterScoped := list "clusterqueues" "customresourcedefinitions" "namespaces" "priorityclasses" "resourceflavors" "sparkpolicies" "sparkpolicies/status" "workloadpriorityclasses" }}
{{- $unused := list }}
{{- if not .Values.crds.sparkCluster }}
{{- $unused = list "horizontalpodautoscalers" "networkpolicies" "sparkclusters" "statefulsets" "configmaps:patch" "poddisruptionbudgets:patch" }}
{{- end }}
{{- if not .Values.controller.readDriverLogs }}{{ $unused = append $unused "pods/log" }}{{ end }}
{{- $rules := dict "namespaced" list "cluster" list }}
{{- range $rule := (.Files.Get "files/role.yaml" | fromYaml).rules }}
{{- range $resource := $rule.resources }}
{{- if not (or (has $resource $unused) (has (splitList "/" $resource | first) $unused)) }}
{{- $verbs := list }}
{{- range $rule.verbs }}{{ if not (has (printf "%s:%s" $resource .) $unused) }}{{ $verbs = append $verbs . }}{{ end }}{{ end }}
{{- $scope := ternary "cluster" "namespaced" (has $resource $clusterScoped) }}
{{- $_ := set $rules $scope (append (get $rules $scope) (dict "apiGroups" $rule.apiGroups "resources" (list $resource) "verbs" $verbs)) }}
{{- end }}
{{- end }}
{{- end }}
{{- toYaml $rules }}
{{- end }}

{{/* What Spark's driver needs to run its executors. */}}
{{- define "stoker.driver.rules" -}}
- apiGroups: [""]
  resources: [configmaps, persistentvolumeclaims, pods, services]
  verbs: [create, delete, deletecollection, get, list, patch, update, watch]
{{- end }}

{{/* What the Kueue of a manager cluster needs on this one. */}}
{{- define "stoker.multikueue.workerRules" -}}
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: [create, delete, get, list, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [create, delete, get, list, update, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads/status]
  verbs: [patch, update]
{{- end }}
