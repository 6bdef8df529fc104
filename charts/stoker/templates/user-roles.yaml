{{- if .Values.userRoles.create }}
{{- $read := list "get" "list" "watch" }}
{{- $roles := dict
  "viewer" (dict "verbs" $read "aggregateTo" (list "view" "edit" "admin"))
  "editor" (dict "verbs" (concat $read (list "create" "update" "patch" "delete" "deletecollection")) "aggregateTo" (list "edit" "admin")) }}
{{- range $name, $role := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "stoker.fullname" $ }}-{{ $name }}
  labels:
    {{- include "stoker.labels" $ | nindent 4 }}
    {{- if $.Values.userRoles.aggregate }}
    {{- range $role.aggregateTo }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
    {{- end }}
rules:
  {{- range without (include "stoker.crdFiles" $ | fromYamlArray) "files/crds/stoker-operator.github.io_sparkpolicies.yaml" }}
  {{- /* The files are named <group>_<plural>.yaml. */}}
  {{- $parts := base . | trimSuffix ".yaml" | splitList "_" }}
  - apiGroups: [{{ first $parts }}]
    resources: [{{ last $parts }}]
    verbs: [{{ join ", " $role.verbs }}]
  - apiGroups: [{{ first $parts }}]
    resources: [{{ last $parts }}/status]
    verbs: [get]
  {{- end }}
  {{- /* What `kubectl stoker` reads besides. The built-in view role has the pods already. */}}
  - apiGroups: [""]
    resources: [events, pods, services]
    verbs: [{{ join ", " $read }}]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [{{ join ", " $read }}]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues, workloads]
    verbs: [{{ join ", " $read }}]
  {{- if eq $name "editor" }}
  {{- /* A job's code travels in a ConfigMap, and its UI is reached with kubectl port-forward. */}}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [{{ join ", " $role.verbs }}]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [create, get]
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "stoker.fullname" . }}-policy-viewer
  labels: {{- include "stoker.labels" . | nindent 4 }}
rules:
  - apiGroups: [stoker-operator.github.io]
    resources: [sparkpolicies]
    verbs: [{{ join ", " $read }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "stoker.fullname" . }}-driver
  labels: {{- include "stoker.labels" . | nindent 4 }}
rules: {{- include "stoker.driver.rules" . | nindent 2 }}
{{- end }}
