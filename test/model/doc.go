// Package model has the rules of the parts that tests stand in for: what the kubelet writes to a pod, how Spark's driver
// builds an executor, and when pods and Workloads use quota. The integration harness and the simulation both apply them.
//
// Nothing here reads a clock or a cluster. It shares no code with the operator, so that a mistake there shows in a test.
package model
