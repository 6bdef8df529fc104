package harness

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/test/model"
)

// Kubelet plays the scheduler and the kubelet, and does only what a spec tells it to. Its node does
// not exist, so a deleted pod that is bound stays terminating until Finish.
type Kubelet struct {
	env       *Env
	namespace string
}

func (k *Kubelet) pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: k.namespace, Name: name}}
}

// SetStatus changes a pod's status in any way.
func (k *Kubelet) SetStatus(name string, change func(*corev1.Pod)) {
	GinkgoHelper()
	Expect(k.setStatus(name, change)).To(Succeed())
}

func (k *Kubelet) setStatus(name string, change func(*corev1.Pod)) error {
	pod := k.pod(name)
	return k.env.modify(pod, func() { change(pod) }, func() error { return k.env.Client.Status().Update(k.env.Ctx, pod) })
}

// Bind waits until a pod exists and has no scheduling gate, and puts it on the node.
func (k *Kubelet) Bind(name string) {
	GinkgoHelper()
	var pod *corev1.Pod
	Eventually(func(g Gomega) {
		pod = k.env.Pod(name)
		g.Expect(pod).NotTo(BeNil(), "there is no pod %s", name)
		g.Expect(pod.Spec.SchedulingGates).To(BeEmpty(), "pod %s is gated", name)
	}).Should(Succeed())
	Expect(k.bind(pod)).To(Succeed())
}

func (k *Kubelet) bind(pod *corev1.Pod) error {
	if pod.Spec.NodeName != "" {
		return nil
	}
	return k.env.Client.SubResource("binding").Create(k.env.Ctx, pod, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: "stand-in"},
	})
}

// Run binds pods and reports their containers running and ready.
func (k *Kubelet) Run(names ...string) {
	GinkgoHelper()
	for _, name := range names {
		k.Bind(name)
		k.SetStatus(name, markRunning)
	}
}

// RunSince is Run for a pod that started some time ago.
func (k *Kubelet) RunSince(name string, started time.Time) {
	GinkgoHelper()
	k.Bind(name)
	k.SetStatus(name, func(pod *corev1.Pod) { model.MarkRunning(pod, started, time.Now()) })
}

// SetReady reports a running pod ready or not.
func (k *Kubelet) SetReady(name string, ready bool) {
	GinkgoHelper()
	k.SetStatus(name, func(pod *corev1.Pod) {
		for i := range pod.Status.ContainerStatuses {
			pod.Status.ContainerStatuses[i].Ready = ready
		}
		model.MarkReady(pod, ready, time.Now())
	})
}

// Wait binds a pod and reports that its containers cannot start, as for ImagePullBackOff.
func (k *Kubelet) Wait(name, reason, message string) {
	GinkgoHelper()
	k.Bind(name)
	k.SetStatus(name, func(pod *corev1.Pod) { model.MarkWaiting(pod, reason, message, time.Now()) })
}

// Unschedulable reports that the scheduler finds no node for a pod.
func (k *Kubelet) Unschedulable(name, message string) {
	GinkgoHelper()
	k.SetStatus(name, func(pod *corev1.Pod) { model.MarkUnschedulable(pod, message, time.Now()) })
}

// Exit ends a pod's Spark container with an exit code. The pod ends too unless a sidecar still runs.
func (k *Kubelet) Exit(name string, code int32) {
	GinkgoHelper()
	k.End(name, Ending{Code: code})
}

// End ends one container, by default Spark's. The pod ends with its last container.
func (k *Kubelet) End(name string, ending Ending) {
	GinkgoHelper()
	k.Bind(name)
	k.SetStatus(name, func(pod *corev1.Pod) {
		if ending.Container == "" {
			ending.Container = SparkContainer(pod).Name
		}
		if pod.Status.Phase == corev1.PodPending {
			markRunning(pod)
		}
		markEnded(pod, ending)
	})
}

// Evict ends a pod as the kubelet does under node pressure.
func (k *Kubelet) Evict(name, message string) {
	GinkgoHelper()
	k.SetStatus(name, func(pod *corev1.Pod) { model.MarkEvicted(pod, message, time.Now()) })
}

// Finish waits until each pod is being deleted, then stops its containers and lets it go.
func (k *Kubelet) Finish(names ...string) {
	GinkgoHelper()
	for _, name := range names {
		k.WaitTerminating(name)
		if pod := k.env.Pod(name); pod != nil && pod.DeletionTimestamp != nil {
			Expect(k.finish(pod)).To(Succeed())
		}
	}
}

// WaitTerminating waits until each pod is being deleted or is gone.
func (k *Kubelet) WaitTerminating(names ...string) {
	GinkgoHelper()
	for _, name := range names {
		Eventually(func() bool {
			pod := k.env.Pod(name)
			return pod == nil || pod.DeletionTimestamp != nil
		}).Should(BeTrue(), "nobody deleted pod %s", name)
	}
}

func (k *Kubelet) finish(pod *corev1.Pod) error {
	uid := pod.UID
	err := k.setStatus(pod.Name, func(pod *corev1.Pod) {
		if pod.UID == uid && !Stopped(pod) {
			markEnded(pod, Ending{Code: model.SigtermExitCode})
		}
	})
	if err == nil {
		err = k.env.Client.Delete(k.env.Ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &uid})
	}
	if apierrors.IsConflict(err) { // The name already belongs to a newer pod.
		return nil
	}
	return client.IgnoreNotFound(err)
}

// AutoFinish finishes every terminating pod from now on, until stop is called.
func (k *Kubelet) AutoFinish() (stop func()) {
	return k.each(func(pod *corev1.Pod) error {
		if pod.DeletionTimestamp == nil || ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
			return nil
		}
		return k.finish(pod)
	})
}

// AutoRun runs every pod without a scheduling gate from now on, until stop is called.
func (k *Kubelet) AutoRun() (stop func()) {
	return k.each(func(pod *corev1.Pod) error {
		if pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 || pod.Status.Phase != corev1.PodPending {
			return nil
		}
		if err := k.bind(pod); err != nil {
			return err
		}
		return k.setStatus(pod.Name, func(live *corev1.Pod) {
			if live.UID == pod.UID && live.Status.Phase == corev1.PodPending {
				markRunning(live)
			}
		})
	})
}

// each calls act with every pod that has changed. A call that fails, as one that races with a
// deletion can, is made again until the pod changes once more.
func (k *Kubelet) each(act func(*corev1.Pod) error) (stop func()) {
	ctx, cancel := context.WithCancel(k.env.Journal.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(pollInterval / 4)
		defer ticker.Stop()
		due := map[string]*corev1.Pod{}
		for seen := 0; ctx.Err() == nil; <-ticker.C {
			for _, change := range k.env.Journal.since(seen) {
				seen++
				if pod, ok := change.Object.(*corev1.Pod); ok && pod.Namespace == k.namespace {
					due[pod.Name] = pod
					if change.Deleted() {
						delete(due, pod.Name)
					}
				}
			}
			for name, pod := range due {
				if act(pod.DeepCopy()) == nil {
					delete(due, name)
				}
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func markRunning(pod *corev1.Pod) { model.MarkRunning(pod, time.Now(), time.Now()) }

func markEnded(pod *corev1.Pod, ending Ending) {
	model.EndContainers(pod, ending, time.Now())
	model.UpdatePhase(pod)
}
