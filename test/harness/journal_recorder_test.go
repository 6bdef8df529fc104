package harness

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

func TestRecorderBridgesAGapInTheServersHistory(t *testing.T) {
	workload := func(name, version string) *kueue.Workload {
		return &kueue.Workload{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: version}}
	}
	resumed := make(chan string, 1)
	server := interceptor.NewClient(nil, interceptor.Funcs{
		List: func(_ context.Context, _ client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
			list.SetResourceVersion("9")
			list.(*kueue.WorkloadList).Items = []kueue.Workload{*workload("same", "1"), *workload("edited", "6"), *workload("new", "7")}
			return nil
		},
		Watch: func(_ context.Context, _ client.WithWatch, _ client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
			resumed <- (&client.ListOptions{}).ApplyOptions(opts).Raw.ResourceVersion
			return watch.NewFake(), nil
		},
	})
	first := watch.NewRaceFreeFake()
	first.Add(workload("same", "1"))
	first.Add(workload("edited", "2"))
	first.Add(workload("gone", "3"))
	first.Add(workload("deleted", "4"))
	first.Delete(workload("deleted", "5"))
	first.Error(&apierrors.NewResourceExpired("too old resource version").ErrStatus)
	first.Stop()

	journal := newJournal(t.Context(), &Cluster{Client: server})
	r := &recorder{journal: journal, source: source{kind: workloadKind}, latest: map[types.UID]Change{}}
	go r.run(first)

	g := NewWithT(t)
	g.Expect(<-resumed).To(Equal("9"))
	var afterGap []string
	for _, change := range journal.snapshot()[5:] {
		afterGap = append(afterGap, fmt.Sprint(change.Type, " ", change.Object.GetName(), " ", change.Revision))
	}
	g.Expect(afterGap).To(Equal([]string{"MODIFIED edited 6", "ADDED new 7", "DELETED gone 9"}))
}
