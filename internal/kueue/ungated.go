package kueue

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/pods"
)

// ungatedPatience is how long after its creation a pod without the gate may wait for Kueue to admit its burst.
const ungatedPatience = 10 * time.Second

// ungated reports whether a pod can be scheduled although Stoker never released it: its creator left the gate out, or lifted it.
func ungated(pod *corev1.Pod) bool {
	return pods.Live(pod) && !pods.HasGate(&pod.Spec, stoker.QuotaGate) && boundTo(pod) == ""
}

// needsGrant reports whether a live pod has no Workload yet.
func needsGrant(pod *corev1.Pod) bool { return pods.AwaitsQuota(pod) || ungated(pod) }

// warnOfUngated gives one Warning for an attempt, however many such pods it has.
func (w *Workloads) warnOfUngated(members []*corev1.Pod) {
	for _, pod := range members {
		if ungated(pod) {
			w.Report.Notify(corev1.EventTypeWarning, stoker.EventGateMissing, fmt.Sprint(*w.Run), fmt.Sprintf(
				"Pod %s lacks the scheduling gate %s, so it can run before it has quota. Stoker charges such a pod, and stops it unless "+
					"Kueue admits it within %s. Leave spark.kubernetes.executor.podTemplateFile alone, and use spec.executor.template.",
				pod.Name, stoker.QuotaGate, ungatedPatience))
			return
		}
	}
}

// stopUngated picks the ungated pods that have no quota and cannot wait for any.
func (w *Workloads) stopUngated(g *grant) {
	for _, pod := range g.members {
		if !ungated(pod) || g.onFloor.Has(pod.UID) || g.excess.Has(pod.UID) || w.hasBurstQuota(pod) {
			continue
		}
		burst := w.bursts[pod.UID]
		hopeless := w.slotsOf(g.set) == nil || burst == nil && !w.mayBurst()
		if hopeless || w.Report.DueOrRequeue(pod.CreationTimestamp.Add(ungatedPatience)) {
			g.excess.Insert(pod.UID)
			g.stop[stoker.EventGateMissing] = append(g.stop[stoker.EventGateMissing], pod)
			// Spark replaces it at once. During the backoff, the replacement is stopped without a wait.
			w.backOff()
		}
	}
}
