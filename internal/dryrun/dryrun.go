// Package dryrun asks the API server what it would make of a pod. Only that shows what webhooks, LimitRanges
// and RuntimeClasses add to the pod, and whether validation, a policy or a ResourceQuota refuses it.
package dryrun

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/digest"
)

// Error is a dry run that did not succeed. Package apierror tells whether that will last.
type Error struct {
	// Role is that of the pod, such as executor.
	Role string
	Err  error
}

func (e *Error) Error() string {
	return fmt.Sprintf("trying the %s pod in a dry run: %v", e.Role, e.Err)
}
func (e *Error) Unwrap() error { return e.Err }

// Pod stands for the pods of a template in a dry run.
type Pod struct {
	role string
	*corev1.Pod
}

// NewPod returns the stand-in for a resource's pods of one role.
func NewPod(ref children.Owner, role string, template *corev1.PodTemplateSpec) Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		// A fixed name keeps the wording of a refusal, and with it the status, the same from one try to the next.
		Namespace: ref.Namespace, Name: ref.Name + "-" + role + "-dry-run",
		Labels: template.Labels, Annotations: template.Annotations, OwnerReferences: []metav1.OwnerReference{ref.ControllerReference()},
	}}
	addMissingVolumes(&pod.Spec)
	return Pod{role: role, Pod: pod}
}

// addMissingVolumes fills in the claims that are created together with each pod, which a template may leave out.
func addMissingVolumes(spec *corev1.PodSpec) {
	used := sets.New[string]()
	for _, container := range slices.Concat(spec.Containers, spec.InitContainers) {
		for _, mount := range container.VolumeMounts {
			used.Insert(mount.Name)
		}
		for _, device := range container.VolumeDevices {
			used.Insert(device.Name)
		}
	}
	for _, volume := range spec.Volumes {
		used.Delete(volume.Name)
	}
	for _, name := range sets.List(used) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
	}
}

// Create returns the pod as the API server would store it, or an *Error.
func (p Pod) Create(ctx context.Context, writer client.Writer) (*corev1.Pod, error) {
	created := p.DeepCopy()
	if err := writer.Create(ctx, created, client.DryRunAll); err != nil {
		return nil, &Error{Role: p.role, Err: err}
	}
	return created, nil
}

// identityLabels differ between jobs that are otherwise alike.
var identityLabels = []string{
	stoker.OwnerNameLabel, stoker.OwnerUIDLabel, stoker.AppNameLabel, v1alpha1.NameLabel, "spark-app-name",
	stoker.SubmissionIDLabel, stoker.ApplicationIDLabel,
}

// Hash is the same for pods that admission can be expected to treat alike: those of one namespace that differ
// only in their job's name and IDs, their arguments, and the values of their variables.
func (p Pod) Hash() (string, error) { return p.hash(p.DeepCopy()) }

// HashOfAnySize is the same also for pods that differ in how much of each resource their containers ask for.
func (p Pod) HashOfAnySize() (string, error) {
	like := p.DeepCopy()
	for _, container := range slices.Concat(like.Spec.Containers, like.Spec.InitContainers) {
		for _, amounts := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
			for name := range amounts {
				amounts[name] = resource.Quantity{}
			}
		}
	}
	return p.hash(like)
}

// hash changes like, which is a copy of the pod.
func (p Pod) hash(like *corev1.Pod) (string, error) {
	like.Name, like.OwnerReferences[0].Name, like.OwnerReferences[0].UID = "", "", ""
	for _, label := range identityLabels {
		delete(like.Labels, label)
	}
	for i := range like.Spec.Containers {
		container := &like.Spec.Containers[i]
		container.Args = nil
		for j := range container.Env {
			container.Env[j].Value = ""
		}
	}
	for _, volume := range like.Spec.Volumes {
		if volume.ConfigMap != nil {
			volume.ConfigMap.Name = ""
		}
	}
	encoded, err := json.Marshal(like)
	if err != nil {
		return "", fmt.Errorf("hashing the %s pod: %w", p.role, err)
	}
	// The IDs also show in paths and in annotations.
	text := string(encoded)
	for _, label := range []string{stoker.SubmissionIDLabel, stoker.ApplicationIDLabel} {
		text = strings.ReplaceAll(text, p.Labels[label], "")
	}
	return digest.Of(text), nil
}
