package kueue

import (
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

func TestRemoveVersionKeepsAWorkloadThatHasChanged(t *testing.T) {
	g := NewWithT(t)
	scheme := runtime.NewScheme()
	g.Expect(kueueapi.AddToScheme(scheme)).To(Succeed())
	burst := &kueueapi.Workload{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "burst", ResourceVersion: "2"}}
	w := &Workloads{Resource: Resource{Client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(burst).Build()}}
	read := func() error {
		return w.Client.Get(t.Context(), client.ObjectKeyFromObject(burst), &kueueapi.Workload{})
	}

	g.Expect(w.removeVersion(t.Context(), burst, new("1"))).To(MatchError(apierrors.IsConflict, "a conflict"))
	g.Expect(read()).To(Succeed())
	g.Expect(w.removeVersion(t.Context(), burst, new("2"))).To(Succeed())
	g.Expect(read()).To(MatchError(apierrors.IsNotFound, "not found"))
}
