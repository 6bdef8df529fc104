package kueue

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

func TestSlotHolds(t *testing.T) {
	disk := corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("1Gi")}
	for name, c := range map[string]struct {
		declared, charged, pod corev1.ResourceList
		want                   bool
	}{
		"the same":                          {cpu("1"), cpu("2"), cpu("1"), true},
		"smaller":                           {cpu("1"), cpu("2"), cpu("500m"), true},
		"larger":                            {cpu("1"), cpu("2"), cpu("1001m"), false},
		"larger by what Kueue added too":    {cpu("1"), cpu("2200m"), cpu("1100m"), true},
		"a resource that was not declared":  {cpu("1"), cpu("2"), disk, false},
		"a resource that Kueue is blind to": {disk, nil, disk, true},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(slot{count: 2, declared: c.declared, charged: c.charged}.holds(new(podSpec(c.pod)))).To(Equal(c.want))
		})
	}
}

func TestPlacementApply(t *testing.T) {
	zone := func(value string) map[string]string { return map[string]string{"zone": value} }
	spot := []corev1.Toleration{{Key: "spot", Operator: corev1.TolerationOpExists}}
	for name, c := range map[string]struct {
		updates  []kueueapi.PodSetUpdate
		conflict string
	}{
		"the same values again": {updates: []kueueapi.PodSetUpdate{{NodeSelector: zone("a"), Tolerations: spot}, {Tolerations: spot}}},
		"another selector":      {[]kueueapi.PodSetUpdate{{NodeSelector: zone("b")}}, "node selector zone"},
		"two checks at odds":    {[]kueueapi.PodSetUpdate{{Labels: zone("a")}, {Labels: zone("b")}}, "label zone"},
	} {
		t.Run(name, func(t *testing.T) {
			g, pod := NewWithT(t), &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: zone("a")}}
			err := placement{updates: c.updates}.apply(&pod.ObjectMeta, &pod.Spec)
			if c.conflict != "" {
				g.Expect(err).To(And(MatchError(ErrConflict), MatchError(ContainSubstring(c.conflict))))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(pod.Spec).To(Equal(corev1.PodSpec{NodeSelector: zone("a"), Tolerations: spot}))
		})
	}
}

func TestBindingReplacesAStaleOne(t *testing.T) {
	g, pod := NewWithT(t), &corev1.Pod{}
	pod.Annotations = map[string]string{kueueapi.WorkloadAnnotation: "old"}
	current := map[string]string{kueueapi.WorkloadAnnotation: "new"}
	g.Expect(placement{binding: kueueapi.PodSetUpdate{Annotations: current}}.apply(&pod.ObjectMeta, &pod.Spec)).To(Succeed())
	g.Expect(pod.Annotations).To(Equal(current))
}
