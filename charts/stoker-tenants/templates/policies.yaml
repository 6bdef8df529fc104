{{- range $name, $tenant := include "tenants.all" . | fromYaml }}
{{- $spec := dict
  "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" $name))
  "defaults" (dict "queue" $tenant.queue "serviceAccount" $tenant.serviceAccount) }}
---
apiVersion: stoker-operator.github.io/v1alpha1
kind: SparkPolicy
metadata:
  name: tenant-{{ $name }}
  labels: {{- include "tenants.labels" $ | nindent 4 }}
spec: {{- mergeOverwrite $spec $tenant.policy | toYaml | nindent 2 }}
{{- end }}
