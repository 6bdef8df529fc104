{{- define "stoker.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough that every suffix of this chart still fits a label value. */}}
{{- define "stoker.fullname" -}}
{{- $name := include "stoker.name" . }}
{{- .Values.fullnameOverride | default (ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name)) | trunc 48 | trimSuffix "-" }}
{{- end }}

{{- define "stoker.labels" -}}
{{- $own := dict "app.kubernetes.io/name" (include "stoker.name" .) "app.kubernetes.io/instance" .Release.Name
  "app.kubernetes.io/managed-by" .Release.Service "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimAll "-._") }}
{{- merge $own .Values.commonLabels | toYaml }}
{{- end }}

{{- define "stoker.controller.selector" -}}
app.kubernetes.io/name: {{ include "stoker.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end }}

{{- define "stoker.controller.serviceAccount" -}}
{{ .Values.controller.serviceAccount.name | default (printf "%s-controller" (include "stoker.fullname" .)) }}
{{- end }}

{{- define "stoker.spark.serviceAccount" -}}
{{ .Values.spark.serviceAccount.name | default (printf "%s-spark" (include "stoker.fullname" .)) }}
{{- end }}

{{- define "stoker.enforceQuota.name" -}}
{{ include "stoker.fullname" . }}-enforce-quota
{{- end }}

{{- define "stoker.image" -}}
{{- with .Values.image }}
{{- list .registry .repository | compact | join "/" }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}
