# Names, places and addresses of the local cluster.
# shellcheck shell=bash disable=SC2034

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cluster=$repo/hack/cluster

# One cluster per machine, whichever checkout started it. `store` outlives it and holds the images.
home=/var/cache/stoker-cluster
store=$home/store
state=$home/state
logs=$home/logs
pki=$state/pki
kubeconfig=$state/kubeconfig
chart=$state/stoker-chart.tgz
containerd_socket=$state/containerd.sock
cgroup=/stoker-cluster

# The only address outside the node's network namespace: the API server's port on loopback.
api_port=${STOKER_CLUSTER_PORT:-26443}

read -ra spark_versions <<<"${STOKER_SPARK_VERSIONS:-4.1 3.5}"

node_name=stoker-node
node_ip=10.244.0.1
pod_range=10.244.0.0/24
service_range=10.96.0.0/16
api_service_ip=10.96.0.1

tool() { "$repo/hack/tool" "$1"; }
