package kueue

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	keysets "k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/kueue/pkg/constants"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/digest"
	"github.com/stoker-operator/stoker/internal/spark"
)

// podAnnotation names the pod that a burst Workload is for, and podUIDLabel tells it from a later one of that name.
const (
	podAnnotation = stoker.Prefix + "pod"
	podUIDLabel   = stoker.Prefix + "pod-uid"
)

// PodSet is a number of like pods that are admitted together with the others.
type PodSet = spark.PodSet

// QueueName returns the LocalQueue that a resource asks for, or "" if it runs without quota.
func QueueName(resource metav1.Object) string { return resource.GetLabels()[jobconstants.QueueLabel] }

// Build returns the base Workload of a run. It leaves the priority's value open, which takes a cluster to resolve.
func Build(resource client.Object, kind schema.GroupVersionKind, run int32, sets []PodSet) (*kueueapi.Workload, error) {
	ref := children.OwnerOf(kind, resource)
	workload := newWorkload(ref, baseName(ref, run), stoker.GrantBase, resource.GetAnnotations())
	if gatedBy := resource.GetAnnotations()[constants.AdmissionGatedByAnnotation]; gatedBy != "" {
		workload.Annotations[constants.AdmissionGatedByAnnotation] = gatedBy
	}
	for _, label := range []string{jobconstants.QueueLabel, jobconstants.WorkloadPriorityClassLabel} {
		if name := resource.GetLabels()[label]; name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf(
				"metadata.labels[%s]: %q cannot be an object's name, which has only lower-case letters, digits, - and dots", label, name)
		}
	}
	workload.Spec.QueueName = kueueapi.LocalQueueName(QueueName(resource))
	if limit, set := resource.GetLabels()[jobconstants.MaxExecTimeSecondsLabel]; set {
		seconds, err := strconv.ParseInt(limit, 10, 32)
		if err != nil || seconds < 1 {
			return nil, fmt.Errorf("metadata.labels[%s]: %q is not a positive number of seconds", jobconstants.MaxExecTimeSecondsLabel,
				limit)
		}
		workload.Spec.MaximumExecutionTimeSeconds = ptr.To(int32(seconds))
	}
	sets = slices.DeleteFunc(slices.Clone(sets), func(set PodSet) bool { return set.Count == 0 })
	for _, set := range sets {
		topology, err := topologyRequest(set.Template.Annotations)
		if err != nil {
			return nil, fmt.Errorf("the %s's annotations: %w", set.Name, err)
		}
		workload.Spec.PodSets = append(workload.Spec.PodSets, kueueapi.PodSet{
			Name: kueueapi.NewPodSetReference(set.Name), Count: set.Count,
			Template: schedulingTemplate(&set.Template.ObjectMeta, &set.Template.Spec), TopologyRequest: topology,
		})
	}
	workload.Spec.PriorityClassRef = priorityClass(resource, workload.Spec.PodSets)

	wanted, err := digest.OfJSON(struct {
		Spec        kueueapi.WorkloadSpec
		Annotations map[string]string
	}{workload.Spec, workload.Annotations})
	workload.Annotations[stoker.SpecHashAnnotation] = wanted

	// These stay out of the hash: a label or a claim may differ from run to run, and is no reason to queue again.
	selected := keysets.New[string]()
	for i := range sets {
		selected = selected.Union(selectedLabels(&sets[i].Template.Spec))
	}
	for i := range sets {
		addProvisioningInputs(&workload.Spec.PodSets[i].Template, sets[i].Template.Labels, &sets[i].Template.Spec, selected)
	}
	return workload, err
}

// buildBurst returns the Workload for one pod beyond the base, sized from that very pod. The ladder gives it its priority.
func buildBurst(ref children.Owner, base *kueueapi.Workload, set string, pod *corev1.Pod) *kueueapi.Workload {
	workload := newWorkload(ref, burstName(ref, pod), stoker.GrantBurst, base.Annotations)
	workload.Labels[podUIDLabel] = string(pod.UID)
	workload.Annotations[podAnnotation] = pod.Name
	inheritSecondOwner(workload, base)
	workload.Spec = kueueapi.WorkloadSpec{
		QueueName: base.Spec.QueueName,
		PodSets: []kueueapi.PodSet{{
			Name: kueueapi.NewPodSetReference(set), Count: 1,
			Template: schedulingTemplate(&pod.ObjectMeta, &pod.Spec), TopologyRequest: topologyLevel(pod.Annotations),
		}},
	}
	addProvisioningInputs(&workload.Spec.PodSets[0].Template, pod.Labels, &pod.Spec, selectedLabels(&pod.Spec))
	return workload
}

func newWorkload(ref children.Owner, name, grant string, annotations map[string]string) *kueueapi.Workload {
	labels := map[string]string{stoker.GrantLabel: grant, jobconstants.JobUIDLabel: string(ref.UID)}
	maps.Copy(labels, ref.Labels())
	return &kueueapi.Workload{ObjectMeta: metav1.ObjectMeta{
		Namespace: ref.Namespace, Name: name, Labels: labels,
		Annotations:     withPrefix(annotations, jobconstants.ProvReqAnnotationPrefix),
		OwnerReferences: []metav1.OwnerReference{ref.ControllerReference()},
		Finalizers:      []string{kueueapi.ResourceInUseFinalizerName},
	}}
}

func withPrefix(all map[string]string, prefix string) map[string]string {
	found := map[string]string{}
	for key, value := range all {
		if strings.HasPrefix(key, prefix) {
			found[key] = value
		}
	}
	return found
}

func baseName(ref children.Owner, run int32) string {
	return workloadName(strings.ToLower(ref.Kind.Kind)+"-"+ref.Name, digest.Of(string(ref.UID), strconv.Itoa(int(run)))[:8])
}

func burstName(ref children.Owner, pod *corev1.Pod) string {
	return workloadName(ref.Name, string(pod.UID))
}

// workloadName stays within a label's length, since Kueue puts Workload names in labels.
func workloadName(stem, unique string) string {
	room := validation.DNS1123LabelMaxLength - len(unique) - 1
	return strings.TrimRight(stem[:min(len(stem), room)], "-.") + "-" + unique
}
