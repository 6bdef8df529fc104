// Package kueue does all that the owner of a Kueue Workload must do. It knows pod sets and an owner,
// not a Spark kind.
//
// A Client is the operator's connection to Kueue's API, which may be installed late. Each reconcile opens a
// Workloads on it, which mirrors the base Workload into status and offers the steps of its life:
//
//	Admit        ask for quota, and say whether pods may start
//	Place, Gate  put an admission onto a pod that is made now, or make a template's pods wait for Grant
//	Grant        lift gates against the base's slots and against burst Workloads
//	ReportReady  keep PodsReady true to the pods
//	Revocation   say whether the pods must stop
//	Yield        give evicted quota back and keep the place in the queue
//	Finish       end the Workload with its attempt
//	Release      delete the Workload
//	Tidy         remove the Workloads that nothing needs
//
// The last four free quota only once a live read has shown that the pods have stopped.
package kueue
