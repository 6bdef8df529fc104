{{- range $name, $tenant := include "tenants.all" . | fromYaml }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $tenant.serviceAccount | quote }}
  namespace: {{ $name | quote }}
  labels: {{- include "tenants.labels" $ | nindent 4 }}
  {{- with $tenant.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- $in := dict "root" $ "tenant" $name }}
{{- include "tenants.binding" (merge (dict "role" "driver" "subjects" (list (dict "kind" "ServiceAccount" "name" $tenant.serviceAccount))) $in) }}
{{- include "tenants.binding" (merge (dict "role" "editor" "subjects" $tenant.editors) $in) }}
{{- include "tenants.binding" (merge (dict "role" "viewer" "subjects" $tenant.viewers) $in) }}
{{- include "tenants.binding" (merge (dict "role" "policy-viewer" "clusterWide" true "subjects" (concat $tenant.editors $tenant.viewers)) $in) }}
{{- end }}
