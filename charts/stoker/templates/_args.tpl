{{- define "stoker.controller.args" -}}
{{- $c := .Values.controller -}}
- --zap-log-level={{ $c.logLevel }}
- --zap-encoder={{ $c.logEncoder }}
{{- include "stoker.namespaceArgs" . }}
- --controller-threads={{ int64 $c.workers }}
- --kube-api-qps={{ int64 $c.kubeAPIQPS }}
- --kube-api-burst={{ int64 $c.kubeAPIBurst }}
- --health-probe-bind-address=:8081
- --enable-spark-cluster={{ .Values.crds.sparkCluster }}
- --require-queue={{ $c.requireQueue }}
{{- if .Values.enforceQuota.enabled }}
- --exemptions-account={{ .Release.Namespace }}/{{ include "stoker.enforceQuota.name" . }}
{{- end }}
- --burst-priority={{ int64 $c.burstPriority }}
- --max-pending-bursts={{ int64 $c.maxPendingBursts }}
- --event-refresh-interval={{ $c.eventRefreshInterval }}
- --stuck-driver-timeout={{ $c.stuckDriverTimeout }}
- --driver-pod-creation-grace-period={{ $c.driverPodCreationGracePeriod }}
- --sidecar-grace-period={{ $c.sidecarGracePeriod }}
- --lost-pod-timeout={{ $c.lostPodTimeout }}
- --max-termination-grace={{ $c.maxTerminationGrace }}
- --dry-run-executors={{ $c.dryRunExecutors }}
- --max-retry-backoff={{ $c.maxRetryBackoff }}
- --max-tracked-executor-per-app={{ int64 $c.maxTrackedExecutorPerApp }}
- --default-time-to-live-seconds={{ int64 $c.defaultTimeToLiveSeconds }}
- --enable-ui-service={{ $c.uiService.enable }}
- --enable-driver-pdb={{ $c.driverPodDisruptionBudget.enable }}
- --leader-elect={{ $c.leaderElection.enable }}
{{- if $c.leaderElection.enable }}
- --leader-election-lock-name={{ include "stoker.fullname" . }}-controller
- --leader-election-lease-duration={{ $c.leaderElection.leaseDuration }}
- --leader-election-renew-deadline={{ $c.leaderElection.renewDeadline }}
- --leader-election-retry-period={{ $c.leaderElection.retryPeriod }}
- --leader-election-lock-namespace=$(POD_NAMESPACE)
{{- end }}
{{- with $c.uiIngress }}
{{- if .enable }}
- {{ printf "--ingress-url-format=%s" (required "controller.uiIngress.enable needs controller.uiIngress.urlFormat" .urlFormat) | quote }}
{{- end }}
{{- with .ingressClassName }}
- {{ printf "--ingress-class-name=%s" . | quote }}
{{- end }}
{{- with .tls }}
- {{ printf "--ingress-tls=%s" (toJson .) | quote }}
{{- end }}
{{- with .annotations }}
- {{ printf "--ingress-annotations=%s" (toJson .) | quote }}
{{- end }}
{{- end }}
{{- with $c.routes.gateway }}
- {{ printf "--gateway=%s" . | quote }}
{{- end }}
{{- with $c.routes.uiURLFormat }}
- {{ printf "--ui-route-url-format=%s" . | quote }}
{{- end }}
{{- with $c.routes.connectHostFormat }}
- {{ printf "--connect-route-host-format=%s" . | quote }}
{{- end }}
{{- with $c.historyURLFormat }}
- {{ printf "--history-url-format=%s" . | quote }}
{{- end }}
- --read-driver-logs={{ $c.readDriverLogs }}
{{- if $c.batchScheduler.enable }}
- --enable-batch-scheduler=true
{{- with $c.batchScheduler.kubeSchedulerNames }}
- {{ printf "--kube-scheduler-names=%s" (join "," .) | quote }}
{{- end }}
{{- with $c.batchScheduler.default }}
- {{ printf "--default-batch-scheduler=%s" . | quote }}
{{- end }}
{{- end }}
{{- if $c.pprof.enable }}
- --pprof-bind-address=127.0.0.1:{{ $c.pprof.port }}
{{- end }}
{{- with .Values.prometheus.metrics }}
{{- if .enable }}
- --metrics-bind-address=:{{ .port }}
- --metrics-secure={{ .secure }}
{{- if .certSecret }}
- --metrics-cert-dir=/etc/stoker/metrics
{{- end }}
{{- with .prefix }}
- {{ printf "--metrics-prefix=%s" . | quote }}
{{- end }}
{{- with .labels }}
- {{ printf "--metrics-labels=%s" . | quote }}
{{- end }}
- --metrics-job-submit-latency-buckets={{ .jobSubmitLatencyBuckets }}
- --metrics-job-start-latency-buckets={{ .jobStartLatencyBuckets }}
{{- end }}
{{- end }}
{{- range $c.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
