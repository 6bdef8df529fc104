{{- range $name, $tenant := include "tenants.all" . | fromYaml }}
{{- if $tenant.createNamespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $name | quote }}
  labels:
    {{- merge (dict "stoker-operator.github.io/tenant" "true") (include "tenants.labels" $ | fromYaml) $tenant.namespaceLabels | toYaml | nindent 4 }}
  annotations:
    # Removing a tenant's entry must not delete all that the team owns.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
{{- end }}
{{- end }}
