{{- $flavors := dict }}
{{- range $name, $tenant := include "tenants.all" . | fromYaml }}
{{- range list "cpu" "memory" }}
{{- if not (hasKey $tenant.quota .) }}{{ fail (printf "tenants.%s.quota.%s is required" $name .) }}{{ end }}
{{- end }}
{{- range $resource, $_ := $tenant.borrowingLimit }}
{{- if not (hasKey $tenant.quota $resource) }}{{ fail (printf "tenants.%s.borrowingLimit.%s has no quota" $name $resource) }}{{ end }}
{{- end }}
{{- $_ := set $flavors $tenant.flavor true }}
{{- $resources := list }}
{{- range $resource, $amount := $tenant.quota }}
{{- $quota := dict "name" $resource "nominalQuota" (toString $amount) }}
{{- if and $tenant.cohort (hasKey $tenant.borrowingLimit $resource) }}
{{- $_ := set $quota "borrowingLimit" (get $tenant.borrowingLimit $resource | toString) }}
{{- end }}
{{- $resources = append $resources $quota }}
{{- end }}
{{- $spec := dict
  "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" $name))
  "preemption" (dict "withinClusterQueue" "LowerPriority" "reclaimWithinCohort" "Any")
  "resourceGroups" (list (dict "coveredResources" (keys $tenant.quota | sortAlpha) "flavors" (list (dict "name" $tenant.flavor "resources" $resources)))) }}
{{- with $tenant.cohort }}{{ $_ := set $spec "cohortName" . }}{{ end }}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: {{ $name | quote }}
  labels: {{- include "tenants.labels" $ | nindent 4 }}
spec: {{- mergeOverwrite $spec $tenant.clusterQueueSpec | toYaml | nindent 2 }}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: {{ $tenant.queue | quote }}
  namespace: {{ $name | quote }}
  labels: {{- include "tenants.labels" $ | nindent 4 }}
spec:
  clusterQueue: {{ $name | quote }}
{{- end }}
{{- if .Values.createFlavors }}
{{- range $flavor, $_ := $flavors }}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: {{ $flavor | quote }}
  labels: {{- include "tenants.labels" $ | nindent 4 }}
{{- end }}
{{- end }}
{{- range $class, $value := .Values.priorityClasses }}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata:
  name: {{ $class | quote }}
  labels: {{- include "tenants.labels" $ | nindent 4 }}
value: {{ int64 $value }}
{{- end }}
