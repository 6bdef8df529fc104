package kueue

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// queueOf makes a ClusterQueue that can take all its quota back, with a flavor for each list of amounts.
func queueOf(name string, flavors ...string) *kueueapi.ClusterQueue {
	var group kueueapi.ResourceGroup
	for i, nominal := range flavors {
		flavor := kueueapi.FlavorQuotas{Name: kueueapi.ResourceFlavorReference(rune('a' + i))}
		for resourceName, amount := range resourceList(nominal) {
			flavor.Resources = append(flavor.Resources, kueueapi.ResourceQuota{Name: resourceName, NominalQuota: amount})
		}
		group.Flavors = append(group.Flavors, flavor)
	}
	return &kueueapi.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: kueueapi.ClusterQueueSpec{
		ResourceGroups: []kueueapi.ResourceGroup{group},
		Preemption: &kueueapi.ClusterQueuePreemption{
			WithinClusterQueue: kueueapi.PreemptionPolicyLowerPriority, ReclaimWithinCohort: kueueapi.PreemptionPolicyAny,
		},
	}}
}

func TestCohortQuotaSumsFlavorsAndStandsInForWhatIsOnlyBorrowed(t *testing.T) {
	c := cohort{
		own:    queueOf("own", "cpu=4 gpu=0", "cpu=6 gpu=0"),
		others: []*kueueapi.ClusterQueue{queueOf("one", "cpu=50 gpu=2 memory=1Gi"), queueOf("two", "gpu=6")},
	}
	if got, want := describeAmounts(c.quota()), "cpu=10, gpu=8"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCohortSaysWhetherBurstsAreReclaimable(t *testing.T) {
	type spec = kueueapi.ClusterQueueSpec
	cpu := func(s *spec) *kueueapi.ResourceQuota { return &s.ResourceGroups[0].Flavors[0].Resources[0] }
	const plain = "ClusterQueue own can take burst quota back for waiting jobs."
	for _, c := range []struct {
		name   string
		change func(own, other *spec)
		want   bool
		ending string
	}{
		{"all policies set", func(_, _ *spec) {}, true, plain},
		{"no preemption in the queue", func(own, _ *spec) { own.Preemption = nil }, false, "withinClusterQueue to LowerPriority."},
		{"the queue does not reclaim what it lends", func(own, _ *spec) { own.Preemption.ReclaimWithinCohort = "" }, true, plain},
		{"a lender never reclaims", func(_, other *spec) { other.Preemption = nil }, false, "reclaimWithinCohort to Any."},
		{"but lends nothing", func(_, other *spec) { other.Preemption, cpu(other).LendingLimit = nil, &resource.Quantity{} }, true, plain},
		{"but has nothing", func(_, other *spec) { other.Preemption, cpu(other).NominalQuota = nil, resource.Quantity{} }, true, plain},
		{"but has another flavor", func(_, other *spec) {
			other.Preemption, other.ResourceGroups[0].Flavors[0].Name = nil, "z"
		}, true, plain},
		{"but none is used", func(own, other *spec) { other.Preemption, cpu(own).BorrowingLimit = nil, &resource.Quantity{} }, true, plain},
		{"a lender reclaims by priority", func(_, other *spec) {
			other.Preemption.ReclaimWithinCohort = kueueapi.PreemptionPolicyLowerPriority
		}, true, "reclaimWithinCohort is Any."},
		{"admission fair sharing", func(own, _ *spec) {
			own.AdmissionScope = &kueueapi.AdmissionScope{AdmissionMode: kueueapi.UsageBasedAdmissionFairSharing}
		}, false, "a ClusterQueue in a cohort."},
		{"admission fair sharing turned off", func(own, _ *spec) {
			own.AdmissionScope = &kueueapi.AdmissionScope{AdmissionMode: kueueapi.NoAdmissionFairSharing}
		}, true, plain},
	} {
		t.Run(c.name, func(t *testing.T) {
			own, other := queueOf("own", "cpu=4"), queueOf("other", "cpu=4")
			c.change(&own.Spec, &other.Spec)
			got, message := (&cohort{own: own, others: []*kueueapi.ClusterQueue{other}}).reclaimable()
			if got != c.want || !strings.HasSuffix(message, c.ending) {
				t.Errorf("got %t, %q; want %t, ending in %q", got, message, c.want, c.ending)
			}
		})
	}
}
