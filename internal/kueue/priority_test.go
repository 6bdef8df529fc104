package kueue

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

func TestTheDefaultWorkloadPriorityClassStandsInForTheLabel(t *testing.T) {
	workloads := &Workloads{readers: viewOf(t,
		&kueueapi.WorkloadPriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Value: 100},
		&kueueapi.WorkloadPriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "low"}, Value: 1},
	)}
	for name, c := range map[string]struct {
		asked *kueueapi.PriorityClassRef
		class string
		value int32
	}{
		"no class":         {nil, "default", 100},
		"a class for pods": {kueueapi.NewPodPriorityClassRef("critical"), "default", 100},
		"the label":        {kueueapi.NewWorkloadPriorityClassRef("low"), "low", 1},
	} {
		t.Run(name, func(t *testing.T) {
			g, spec := NewWithT(t), kueueapi.WorkloadSpec{PriorityClassRef: c.asked}
			g.Expect(workloads.resolvePriority(t.Context(), &spec)).To(BeNil())
			g.Expect(spec.PriorityClassRef).To(Equal(kueueapi.NewWorkloadPriorityClassRef(c.class)))
			g.Expect(spec.Priority).To(HaveValue(Equal(c.value)))
		})
	}
}
