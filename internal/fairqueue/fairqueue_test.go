package fairqueue

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestNamespacesTakeTurns(t *testing.T) {
	options := ControllerOptions()
	queue := options.NewQueue("", options.RateLimiter)
	defer queue.ShutDown()
	for _, key := range []string{"a/1", "a/2", "a/3", "a/1", "a/4", "b/1", "c/1", "b/2"} {
		namespace, name, _ := strings.Cut(key, "/")
		queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}})
	}
	var served []string
	for queue.Len() > 0 {
		request, _ := queue.Get()
		queue.Done(request)
		served = append(served, request.String())
	}
	if want := []string{"a/1", "b/1", "c/1", "a/2", "b/2", "a/3", "a/4"}; !slices.Equal(served, want) {
		t.Errorf("served %v, want %v", served, want)
	}
}

func TestNoNamespaceHoldsEveryWorker(t *testing.T) {
	for workers, most := range map[int]int{1: 1, 2: 1, 10: 8, 50: 40} {
		synctest.Test(t, func(t *testing.T) {
			g := NewWithT(t)
			options := ControllerOptions()
			queue := options.NewQueue("", options.RateLimiter)
			started, finish := make(chan string, 1000), make(chan struct{})
			add := func(namespace string, count int) int {
				before := len(started)
				for i := range count {
					queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: strconv.Itoa(i)}})
				}
				synctest.Wait()
				return len(started) - before
			}
			// As after a restart, the backlog is there before the workers.
			add("busy", 100)
			for range workers {
				go func() {
					for request, done := queue.Get(); !done; request, done = queue.Get() {
						started <- request.Namespace
						<-finish
						queue.Done(request)
					}
				}()
			}
			synctest.Wait()
			g.Expect(started).To(HaveLen(most), "of %d workers", workers)
			g.Expect(add("also-busy", 100)).To(Equal(min(1, workers-most)))
			g.Expect(add("freed", 1)).To(Equal(min(1, max(0, workers-most-1))))

			close(finish)
			synctest.Wait()
			g.Expect(started).To(HaveLen(201))
			queue.ShutDown()
		})
	}
}
