# The scenes of the demo. The caller defines `kubectl` for its cluster and has sourced progress.sh.
# shellcheck shell=bash

manifests=$(cd "$(dirname "${BASH_SOURCE[0]}")/manifests" && pwd)
namespace=stoker-demo
elastic_pods=(get pods -l sparkoperator.k8s.io/app-name=primes -L stoker-operator.github.io/grant)

demo_kubectl() { (cd "$manifests" && kubectl --namespace "$namespace" "$@"); }

# On a terminal the narration is bold, and pauses so that the reader can keep up.
narrate() {
  if [[ -t 1 ]]; then
    sleep 1
    printf '\n\033[1m# %s\033[0m\n' "$*"
  else
    printf '\n# %s\n' "$*"
  fi
}

# Prints a kubectl command as one would type it.
typed() {
  local word line='$ kubectl'
  for word in "$@"; do
    [[ $word =~ ^[[:alnum:]_./=,:-]+$ ]] || word="'$word'"
    line+=" $word"
  done
  echo "$line"
}

show() {
  typed "$@"
  demo_kubectl "$@" 2>&1
}

# show_matching PATTERN ARGUMENT...
show_matching() {
  echo "$(typed "${@:2}") | grep -E '$1'"
  demo_kubectl "${@:2}" | grep -E "$1"
}

show_result() { show_matching "$2" logs "$1-driver"; }

show_events() {
  show_matching "$2" get events --field-selector "involvedObject.name=$1" --sort-by .metadata.resourceVersion \
    -o custom-columns=REASON:.reason,MESSAGE:.message
}

# has APPLICATION FIELD VALUE: FIELD is a path in the application's status.
has() { [[ $(demo_kubectl get sparkapp "$1" -o "jsonpath={.status.$2}") == "$3" ]]; }

has_or_failed() { has "$@" || has "$1" phase FAILED; }

await_status() {
  await 300 "$1 to have $2 $3" has_or_failed "$@"
  ! has "$1" phase FAILED || die "$1 failed: $(demo_kubectl get sparkapp "$1" -o 'jsonpath={.status.applicationState.errorMessage}')"
}

has_event() { demo_kubectl get events --field-selector "involvedObject.name=$1,reason=$2" | grep -q "${3:-$2}"; }

is_in_queue() { has "$1" reason WaitingForQuota || has "$1" kueue.state Admitted; }

bursts_run() {
  [[ $(demo_kubectl get pods -l stoker-operator.github.io/grant=burst --field-selector status.phase=Running -o name | wc -l) -eq $1 ]]
}

scene_queue() {
  narrate "A Kueue queue with 500m of CPU. Each of two PySpark jobs needs 300m: a driver and two executors."
  show apply -f queue.yaml
  show apply -f first.yaml
  await 120 "first to be admitted" has_event first KueueAdmitted

  narrate "The second does not fit. It waits with no pod, and says why."
  show apply -f second.yaml
  await 60 "Kueue's explanation" has_event second KueueAdmissionPending insufficient
  show get sparkapp
  show get pods
  show_events second Kueue
}

scene_suspend() {
  narrate "Suspended, it leaves the queue: its Workload is gone."
  show patch sparkapp second --type merge -p '{"spec":{"suspend":true}}'
  await_status second phase SUSPENDED
  show get sparkapp
  show get workloads

  narrate "Resumed, it queues again."
  show patch sparkapp second --type merge -p '{"spec":{"suspend":false}}'
  await 60 "second to be back in the queue" is_in_queue second
  show get sparkapp
}

scene_results() {
  narrate "When the first ends, the second gets its quota."
  await_status first phase COMPLETED
  await_status second phase RUNNING
  show get sparkapp
  await_status second phase COMPLETED
  show_events second 'Kueue|SuspendHeld|Submitted|ApplicationCompleted'

  narrate "The results."
  show_result first 'Pi is'
  show_result second 'Pi is'
}

scene_elastic() {
  narrate "A job with dynamic allocation reserves one executor, then grows into the idle quota and no further."
  show apply -f primes.yaml
  await_status primes kueue.grants.burst 3
  await 120 "the burst executors to start" bursts_run 3
  show "${elastic_pods[@]}"

  narrate "The first job is run again. Kueue takes back the burst executors, and the driver lives on."
  show annotate sparkapp first stoker-operator.github.io/rerun=1
  await_status first phase RUNNING
  show "${elastic_pods[@]}"
  show get sparkapp
}

scene_pause() {
  narrate "Paused, the elastic job gives back all quota but its driver's. New executors stay gated."
  show patch sparkapp primes --type merge -p '{"spec":{"suspend":true,"suspendPolicy":"KeepDriver"}}'
  await_status primes phase PAUSED
  await 60 "the event" has_event primes SuspendHeld
  show_events primes SuspendHeld
  show get sparkapp primes
  show "${elastic_pods[@]}"

  narrate "Resumed, it goes on in the same driver. Both jobs finish, and no quota is held."
  show patch sparkapp primes --type merge -p '{"spec":{"suspend":false}}'
  await_status primes kueue.floor.state Admitted
  show "${elastic_pods[@]}"
  await_status first phase COMPLETED
  await_status primes phase COMPLETED
  show_result primes 'There are'
  await 60 "the quota to be free" demo_kubectl wait clusterqueue/stoker-demo --for 'jsonpath={.status.reservingWorkloads}=0'
  show get clusterqueue stoker-demo -o wide
}

# With no node the first job never ends, so it is deleted instead.
scene_handover() {
  narrate "No Spark runs here, so the first job cannot finish. Deleting it frees its quota for the second."
  show delete sparkapp first
  await 60 "second to be admitted" has_event second KueueAdmitted
  await_status second phase SUBMITTED
  show get sparkapp
  show_events second 'Kueue|SuspendHeld|Submitted'
}
