// Package chaos runs two replicas of the real operator against a real API server and Kueue, while the
// leader is killed again and again, the API server and Kueue restart, and a proxy on loopback injects
// 403s, 429s, 503s, lost answers, delays and cut watches. Run it with `make chaos`.
// Meanwhile a schedule fires, and the namespace's policy is edited every few seconds.
//
// The test itself watches and plays the kubelet through another API server on the same etcd, so it
// misses no change, and pods go on ending while the operator is cut off.
package chaos
