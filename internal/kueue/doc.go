// Package kueue builds and reads a resource's Workloads, and decides which pods get quota. It sets no condition and
// deletes no pod: it keeps status.kueue, and returns what it finds as Results.
//
// A Client is the operator's connection to Kueue's API, which may be installed late. Each reconcile opens the
// resource's Workloads on it. These are the main steps:
//
//	Admit         ask for quota, and say whether pods may start
//	Place, Gate   put an admission onto a pod that is made now, or make a template's pods wait for Grant
//	Grant         lift gates against the base's slots and burst Workloads, and return the pods that have lost theirs
//	ReportReady   keep PodsReady true to the pods
//	Revocation    say whether all the pods must stop
//	ReleaseFloor  give back all quota but the driver's, for a pause
//	KeepFloor     hold the executors' slots in a Workload of their own, after a pause
//	Release       give the base's quota back, in one of a few modes
//	DeleteUnused  delete the Workloads that nothing needs
//
// Kueue's own pkg/workload and jobframework are not imported. They pull in most of Kueue, and would tie Stoker to one release.
package kueue
