{{- $account := include "stoker.spark.serviceAccount" . }}
{{- $rules := include "stoker.driver.rules" . | fromYamlArray }}
{{- range $namespace := .Values.spark.jobNamespaces | default list | compact }}
{{- with $.Values.spark.serviceAccount }}
{{- if .create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "stoker.labels" $ | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: {{ .automountServiceAccountToken }}
{{- end }}
{{- end }}
{{- if $.Values.spark.rbac.create }}
{{- include "stoker.grant" (dict "root" $ "name" (printf "%s-spark" (include "stoker.fullname" $)) "namespace" $namespace "account" $account "accountNamespace" $namespace "rules" $rules) }}
{{- end }}
{{- end }}
