apiVersion: v2
name: stoker-tenants
description: Gives each team a namespace, a Kueue queue, an account for Spark's drivers, access and a SparkPolicy
type: application
version: 0.1.0-dev
kubeVersion: ">=1.30.0-0"
keywords: [spark, kueue, multi-tenancy]
