package lifecycle

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Revision changes whenever the user edits the spec or asks for a rerun, and never with a release of the operator.
type Revision struct {
	Generation int64
	Rerun      string
}

// RevisionOf returns a resource's revision. Removing the rerun annotation, as a GitOps sync may, is no request.
func RevisionOf(resource metav1.Object, accepted Revision) Revision {
	return Revision{resource.GetGeneration(), cmp.Or(resource.GetAnnotations()[stoker.RerunAnnotation], accepted.Rerun)}
}

// Invalidity is the cause for a spec with these problems.
func Invalidity(problems field.ErrorList) Cause {
	return Cause{Fact: Invalid, Reason: stoker.ReasonInvalidSpec, Message: "invalid spec: " + problems.ToAggregate().Error()}
}

// SpecHash identifies the fields whose edit restarts an attempt. It has a value for each version of the hash function,
// oldest first. A release that changes the function appends one, so what an earlier release stored still matches.
type SpecHash []string

// Latest is the value to store.
func (h SpecHash) Latest() string { return h[len(h)-1] }

// Matches reports whether an attempt that began under the stored hash runs this spec.
func (h SpecHash) Matches(stored string) bool { return slices.Contains(h, stored) }
