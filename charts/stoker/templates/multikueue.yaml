{{- with .Values.multiKueue.manager }}
{{- if .enabled }}
{{- $rules := list (dict "apiGroups" (list "sparkoperator.k8s.io") "resources" (list "sparkapplications") "verbs" (list "get" "list" "watch")) (dict "apiGroups" (list "sparkoperator.k8s.io") "resources" (list "sparkapplications/status") "verbs" (list "patch")) }}
{{- include "stoker.grant" (dict "root" $ "name" (printf "%s-multikueue-manager" (include "stoker.fullname" $)) "rules" $rules "account" .kueueServiceAccount "accountNamespace" .kueueNamespace) }}
{{- end }}
{{- end }}
{{- with .Values.multiKueue.worker }}
{{- if .enabled }}
{{- $name := printf "%s-multikueue" (include "stoker.fullname" $) }}
{{- $rules := include "stoker.multikueue.workerRules" $ | fromYamlArray }}
{{- range .watch }}{{ $rules = append $rules (dict "apiGroups" .apiGroups "resources" .resources "verbs" (list "list" "watch")) }}{{ end }}
{{- include "stoker.grant" (dict "root" $ "name" $name "rules" $rules "account" $name) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "stoker.labels" $ | nindent 4 }}
automountServiceAccountToken: false
---
# Kueue reads its token from a kubeconfig and cannot renew it.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "stoker.labels" $ | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}
{{- end }}
{{- end }}
