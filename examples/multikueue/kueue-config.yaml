# The parts of Kueue's configuration to set on the manager. See docs/multikueue.md.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
integrations:
  # Kueue watches each of these kinds on every worker, and disconnects from one where it cannot.
  frameworks: [batch/job]
multiKueue:
  externalFrameworks:
    - name: SparkApplication.v1beta2.sparkoperator.k8s.io
