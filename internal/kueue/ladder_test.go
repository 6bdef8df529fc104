package kueue

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// resourceList reads a list such as "cpu=1 memory=2Gi".
func resourceList(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for each := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(each, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

func baseOf(priority int32, requests string) *kueueapi.Workload {
	spec := corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: resourceList(requests)}}}}
	return &kueueapi.Workload{Spec: kueueapi.WorkloadSpec{
		Priority: &priority, PodSets: []kueueapi.PodSet{{Count: 1, Template: corev1.PodTemplateSpec{Spec: spec}}},
	}}
}

func TestLadderFallsWithTheDominantShare(t *testing.T) {
	const top, lowest = -1_000_000, math.MinInt32
	for _, c := range []struct {
		name, quota, base, burst string
		basePriority             int32
		want                     []int32
	}{
		{"CPU", "cpu=10 memory=1Ti", "cpu=2 memory=2Gi", "cpu=500m memory=1Gi", 0, []int32{top - 2500, top - 3000}},
		{"CPU, whatever its quota", "cpu=700 memory=1Pi", "cpu=2 memory=2Gi", "cpu=500m memory=1Gi", 0, []int32{top - 2500, top - 3000}},
		{"memory", "cpu=100 memory=10Gi", "cpu=2 memory=2Gi", "cpu=1 memory=1Gi", 0, []int32{top - 30_000, top - 40_000}},
		{"GPUs", "cpu=100 gpu=4", "cpu=2 gpu=1", "cpu=1 gpu=1", 0, []int32{top - 50_000, top - 75_000}},
		{"pods", "cpu=100 pods=10", "cpu=1", "cpu=1 pods=1", 0, []int32{top - 20_000, top - 30_000}},
		{"GPUs beside unlimited CPU", "cpu=1G gpu=4", "cpu=2 gpu=1", "cpu=1 gpu=1", 0, []int32{top - 5_000_000, top - 7_500_000}},
		{"no quota known", "", "cpu=2", "cpu=1", 0, []int32{top - 3000, top - 4000}},
		{"quota of zero", "cpu=0 gpu=0", "cpu=2", "cpu=1 gpu=1", 0, []int32{top - 3000, top - 4000}},
		{"a share that does not grow", "cpu=100 gpu=2", "cpu=1 gpu=1", "cpu=1", 0, []int32{top - 50_000, top - 50_001}},
		{"nothing requested", "cpu=1", "", "", 0, []int32{top - 1, top - 2}},
		{"a high base", "cpu=10", "cpu=2", "cpu=1", math.MaxInt32, []int32{top - 3000}},
		{"a base below the top", "cpu=10", "cpu=2", "cpu=1", 2 * top, []int32{2*top - 3000}},
		{"the lowest base", "cpu=10", "cpu=2", "cpu=1", lowest + 1, []int32{lowest, lowest}},
		{"far more than the quota", "cpu=10k memory=1", "cpu=1", "memory=1Pi", 0, []int32{lowest, lowest}},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLadder(top, baseOf(c.basePriority, c.base), resourceList(c.quota))
			for i, want := range c.want {
				if got := l.add(resourceList(c.burst)); got != want {
					t.Errorf("burst %d has priority %d, want %d", i+1, got, want)
				}
			}
		})
	}
}

func TestLadderMovesFewBurstsAndInASafeOrder(t *testing.T) {
	// With a top of 0 and an empty base, the places of these bursts are -1, -2 and so on.
	at := func(names string, priorities ...int32) []rung {
		var rungs []rung
		for i, priority := range priorities {
			rungs = append(rungs, rung{pod: types.UID(names[i : i+1]), size: resourceList("cpu=1m"), priority: priority})
		}
		return rungs
	}
	for _, c := range []struct {
		name   string
		bursts standing
		want   [][]move
	}{
		{"all in place", standing{holding: at("ba", -2, -1), pending: at("p", -3)}, [][]move{}},
		{"a gap is filled from the bottom", standing{holding: at("bcd", -2, -3, -4), pending: at("pq", -5, -6)},
			[][]move{{{"d", -4, -1}}, {{"q", -6, -4}}}},
		{"one that leaves keeps the pending down", standing{holding: at("bc", -2, -3), leaving: at("a", -1), pending: at("p", -4)},
			[][]move{{{"c", -3, -1}}}},
		{"those that leave are never moved", standing{holding: at("a", -1), leaving: at("yz", -8, -9)}, [][]move{}},
		{"two in one place", standing{holding: at("abcd", -1, -1, -2, -3)}, [][]move{{{"b", -1, -4}}}},
		{"all at the top, as an earlier release left them", standing{holding: at("ab", 0, 0), pending: at("p", 0)},
			[][]move{{{"p", 0, -3}}, {{"a", 0, -1}, {"b", 0, -2}}}},
		{"one admitted ahead of its turn", standing{holding: at("ab", -1, -3), pending: at("p", -2)},
			[][]move{{{"p", -2, -3}}, {{"b", -3, -2}}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := newLadder(0, baseOf(0, ""), nil).rank(c.bursts); !reflect.DeepEqual(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestLadderIsStillAfterOneRanking(t *testing.T) {
	sizes := []string{"cpu=1", "cpu=4", "cpu=1 memory=9Gi", "gpu=1", "cpu=100m", ""}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		fresh := func() *ladder { return newLadder(0, baseOf(0, "cpu=2"), resourceList("cpu=40 memory=100Gi gpu=8")) }
		bursts := make([]rung, random.IntN(12))
		for i := range bursts {
			bursts[i] = rung{
				pod: types.UID(fmt.Sprint(i)), size: resourceList(sizes[random.IntN(len(sizes))]), priority: -1000 * random.Int32N(20),
			}
		}
		for _, m := range fresh().arrange(bursts) {
			bursts[slices.IndexFunc(bursts, func(r rung) bool { return r.pod == m.pod })].priority = m.to
		}
		if again := fresh().arrange(bursts); len(again) > 0 {
			t.Fatalf("seed %d: a second ranking moves %v", seed, again)
		}
	}
}
