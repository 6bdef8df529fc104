// Package harness runs the real operator binary against a real API server and the real Kueue
// controller, for Ginkgo specs. Only the kubelet and Spark's driver are played by stand-ins,
// whose rules are in package model.
//
// Each spec gets a namespace, a queue and an operator process of its own:
//
//	env := harness.Start("--stuck-driver-timeout=2s") // or New, and later env.Operator.Start
//	app := env.Create(harness.App("pi").Queued().Instances(2))
//	app.Run(2)  // waits for the driver, then runs it and two executors
//	app.Exit(0) // ends the driver's Spark container
//	app.WaitState(v1beta2.StateCompleted)
//
// The operator has only the rights in config/rbac/role.yaml, and talks through a Proxy that records
// its requests and injects faults. Whatever a spec asserts, it also fails if the operator is denied
// a request, panics or exits unasked, breaks a Promise, or holds on to quota or to a pod once the
// applications are deleted. A failed spec prints what happened to its objects, and the operator's log.
//
// Specs run in parallel on one control plane, so name anything cluster-scoped with Env.Unique. For
// another Kueue configuration, or none, use PrivateCluster.
//
// To run one spec, which takes about 15 seconds with the control plane's start:
//
//	make test-integration FOCUS='words from its name'
//
// or, without parallelism:
//
//	go test ./test/integration -ginkgo.focus='words from its name' -ginkgo.v -v
//
// STOKER_BINARY names an operator binary to use in place of a fresh build of cmd/stoker.
package harness
