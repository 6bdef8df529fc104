crds:
  sparkCluster: true
spark:
  # Serve every namespace, and put the service account stoker-spark in default.
  jobNamespaces: ["", default]
# In default, and in the namespaces that charts/stoker-tenants makes.
enforceQuota:
  enabled: true
