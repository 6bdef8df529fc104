{{/* Every tenant's settings, over the common ones, as YAML by name. */}}
{{- define "tenants.all" -}}
{{- $all := dict }}
{{- range $name, $own := .Values.tenants }}
{{- $_ := set $all $name (mergeOverwrite (deepCopy $.Values.common) (deepCopy $own)) }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{- define "tenants.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A binding to one of Stoker's ClusterRoles. Takes root, tenant, role and subjects, and for a ClusterRoleBinding clusterWide. */}}
{{- define "tenants.binding" -}}
{{- $role := printf "%s-%s" .root.Values.stokerFullname .role }}
{{- if .subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRoleBinding" "RoleBinding" (not (empty .clusterWide)) }}
metadata:
  {{- if .clusterWide }}
  name: {{ $role }}-{{ .tenant }}
  {{- else }}
  name: {{ $role }}
  namespace: {{ .tenant | quote }}
  {{- end }}
  labels: {{- include "tenants.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  {{- range .subjects }}
  - kind: {{ .kind }}
    name: {{ .name | quote }}
    {{- if eq .kind "ServiceAccount" }}
    namespace: {{ .namespace | default $.tenant | quote }}
    {{- else }}
    apiGroup: rbac.authorization.k8s.io
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
