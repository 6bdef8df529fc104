package usage

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
)

func at(seconds int64) time.Time { return time.Unix(1_900_000_000+seconds, 0) }

func admission(id, cpu string, since int64, burst bool) Admission {
	return Admission{ID: id, Burst: burst, Since: at(since),
		PodSetAssignment: &kueueapi.PodSetAssignment{ResourceUsage: corev1.ResourceList{
			"cpu": resource.MustParse(cpu), "memory": resource.MustParse("1536Mi"), "nvidia.com/gpu": resource.MustParse("1"),
		}}}
}

func TestEachSecondIsCountedOnce(t *testing.T) {
	g := NewWithT(t)
	floor, burst := admission("floor", "2", 0, false), admission("burst", "500m", 10, true)
	burst.Preempted = true
	var ended stoker.EndedUsage
	g.Expect(End(&ended, []Admission{burst}, at(30))).To(BeTrue())
	g.Expect(End(&ended, []Admission{burst}, at(30))).To(BeFalse())
	g.Expect(End(&ended, []Admission{burst}, at(50))).To(BeTrue(), "its release had failed")

	total := Total(ended, []Admission{floor, burst}, at(100))
	g.Expect(total.Floor).To(Equal(stoker.ResourceSeconds{CPUSeconds: 200, MemoryGiBSeconds: 150, GPUSeconds: 100}))
	g.Expect(total.Burst).To(Equal(stoker.ResourceSeconds{CPUSeconds: 20, MemoryGiBSeconds: 60, GPUSeconds: 40}))
	g.Expect(total.Preempted).To(Equal(total.Burst))
	g.Expect(total.CPUSeconds).To(BeEquivalentTo(220))
	g.Expect(total.HeldByBursts).To(BeEmpty())
	g.Expect(Extend(total, at(110)).CPUSeconds).To(BeEquivalentTo(240))

	g.Expect(Total(total.Ended, []Admission{floor, burst}, at(210)).Burst.CPUSeconds).To(BeEquivalentTo(100), "it was never released")
	g.Expect(Total(total.Ended, []Admission{floor}, at(210))).To(And(HaveField("Burst", total.Burst),
		HaveField("Ended.Counted", BeEmpty())))
}

func TestSmallAdmissionsAddUpWithoutRounding(t *testing.T) {
	var ended stoker.EndedUsage
	for i := range int64(100) {
		End(&ended, []Admission{admission("burst", "100m", i, true)}, at(i+1))
		ended = Total(ended, nil, at(i+1)).Ended
	}
	NewWithT(t).Expect(Total(ended, nil, at(100)).CPUSeconds).To(BeEquivalentTo(10))
}
