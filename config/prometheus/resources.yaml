# Generated from charts/stoker by hack/sync-chart. DO NOT EDIT.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: stoker
  namespace: "stoker-system"
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
spec:
  groups:
    - name: stoker
      rules:
        - alert: StokerHasNoLeader
          expr: |
            absent(up{job="stoker"} == 1)
            or sum by (job) (leader_election_master_status{job="stoker"}) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No Stoker replica is up and leading.
            description: Running jobs go on, but nothing starts, no executor is released and no quota is returned. Check the operator's pods and log.
        - alert: StokerReconcileErrors
          expr: |
            sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="stoker"}[10m]))
            / sum by (controller) (rate(controller_runtime_reconcile_total{job="stoker"}[10m])) > 0.25
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Over a quarter of the reconciles of the {{ $labels.controller }} controller fail.
            description: The operator's log names the objects and the errors.
        - alert: StokerFallingBehind
          expr: |
            histogram_quantile(0.9, sum by (name, le) (rate(workqueue_queue_duration_seconds_bucket{job="stoker"}[10m]))) > 10
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Changes wait over 10 seconds for the {{ $labels.name }} controller.
            description: Raise controller.workers or the CPU of the operator, and check the latency of the API server.
        - alert: StokerQueueMisconfigured
          expr: |
            sum by (namespace, queue, reason) (stoker_waiting_resources{reason=~"InvalidKueueLabel|KueueIntegrationEnabled|KueueNotInstalled|LocalQueueNotFound|PodsGatedTwice|PoliciesUnreadable|PolicyInvalid|PriorityClassNotFound|QueueInactive|QueueRequired|RequestNeverFits|WorkloadRefused"}) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Jobs in {{ $labels.namespace }} cannot be admitted ({{ $labels.reason }}).
            description: Waiting will not help. Their Admitted condition says what to change.
        - alert: StokerQueueWaitLong
          expr: max by (namespace, queue) (stoker_queue_oldest_wait_seconds) > 3600
          for: 5m
          labels:
            severity: info
          annotations:
            summary: A job has waited over an hour in {{ $labels.namespace }}/{{ $labels.queue }}.
            description: Run `kubectl stoker queue -n {{ $labels.namespace }}` to see who holds the quota.
        - alert: StokerFrequentEvictions
          expr: sum by (namespace, queue, reason) (increase(stoker_evictions_total[1h])) > 10
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Kueue keeps evicting jobs from {{ $labels.namespace }}/{{ $labels.queue }} ({{ $labels.reason }}).
            description: An evicted job runs again from the start. Check the queue's priorities, borrowing and waitForPodsReady timeout.
        - alert: StokerAttemptsFailing
          expr: |
            sum by (namespace) (increase(stoker_attempts_total{outcome!~"Succeeded|Suspended|Preempted|QuotaRevoked|Superseded"}[30m])) > 5
            and sum by (namespace) (increase(stoker_attempts_total{outcome!~"Succeeded|Suspended|Preempted|QuotaRevoked|Superseded"}[30m]))
            > sum by (namespace) (increase(stoker_attempts_total{outcome="Succeeded"}[30m]))
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Most attempts in {{ $labels.namespace }} fail.
            description: The label outcome of stoker_attempts_total says how, and `kubectl stoker status` says why.
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: stoker
  namespace: "stoker-system"
  labels:
    app.kubernetes.io/instance: stoker
    app.kubernetes.io/name: stoker
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: "stoker"
      app.kubernetes.io/instance: "stoker"
      app.kubernetes.io/component: controller
  endpoints:
    - port: metrics
      interval: 30s
      honorLabels: true
      relabelings:
        - action: replace
          targetLabel: job
          replacement: stoker
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        insecureSkipVerify: true
