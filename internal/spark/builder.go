package spark

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/policy"
)

// builder holds what is needed to build the pods and other children of any kind of resource.
type builder struct {
	*findings
	conf *conf
	// meta is the resource's metadata. It is only read.
	meta *metav1.ObjectMeta
	// queued is true if the pods run under a Workload.
	queued   bool
	active   bool
	policies policy.Set
	// sources are what the policies have added to the pods without a Spark property.
	sources []Source
	// owner and identity are the owner reference and the labels of every child.
	owner    metav1.OwnerReference
	identity map[string]string
}

// newBuilder starts a plan. nameLabel is the label in which the children of this kind carry the resource's name.
func newBuilder(meta *metav1.ObjectMeta, kind schema.GroupVersionKind, nameLabel string, run Run) *builder {
	found := &findings{}
	return &builder{
		findings: found,
		conf:     newConf(found),
		meta:     meta,
		queued:   run.Queued,
		active:   run.Active,
		policies: run.Policies,
		owner:    *metav1.NewControllerRef(meta, kind),
		identity: map[string]string{
			nameLabel:             meta.Name,
			stoker.OwnerKindLabel: kind.Kind,
			stoker.OwnerNameLabel: meta.Name,
			stoker.OwnerUIDLabel:  string(meta.UID),
		},
	}
}

// childMeta is the metadata of any object but a pod. Stoker's labels win over the given ones.
func (b *builder) childMeta(name string, labels, annotations map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            name,
		Namespace:       b.meta.Namespace,
		Labels:          merged(labels, b.identity, map[string]string{stoker.CreatedLabel: "true"}),
		Annotations:     merged(annotations),
		OwnerReferences: []metav1.OwnerReference{b.owner},
	}
}

// userMeta is childMeta with the user's labels and annotations checked.
func (b *builder) userMeta(name string, path *field.Path, labels, annotations map[string]string) metav1.ObjectMeta {
	return b.childMeta(name, b.labels(isReservedLabel, entriesOf(labels, path.Child("labels"))),
		b.annotations(entriesOf(annotations, path.Child("annotations"))))
}
