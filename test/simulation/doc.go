// Package simulation runs the real reconcilers of all four kinds in a seeded model of a cluster. Each seed is single-threaded.
//
// Users, a policy's author, Kueue, the kubelet, Spark and Kubernetes' controllers act at random, also within a reconcile.
// Caches lag, requests fail, writes succeed but report failure, and the operator crashes between any two
// requests. The operator runs only when a watch or a deadline would wake it. The design's promises are
// checked on every change, and at the end everything must settle with nothing leaked.
//
//	go test ./test/simulation                              # a few hundred seeds
//	go test ./test/simulation -seed 1234 -v                # one seed, with its history
//	go test ./test/simulation -seeds 100000 -for 30m -timeout 0 -v
package simulation
