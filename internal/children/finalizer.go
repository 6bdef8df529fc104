package children

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WithoutFinalizer returns a JSON patch that removes a finalizer which the object has. It fails if the object or the finalizer's
// place has changed. Unlike an optimistic lock, that does not compete with the kubelet's and Kueue's writes to status.
func WithoutFinalizer(object metav1.Object, finalizer string) []byte {
	path := fmt.Sprintf("/metadata/finalizers/%d", slices.Index(object.GetFinalizers(), finalizer))
	return fmt.Appendf(nil,
		`[{"op":"test","path":"/metadata/uid","value":%q},{"op":"test","path":%q,"value":%q},{"op":"remove","path":%[2]q}]`,
		object.GetUID(), path, finalizer)
}
