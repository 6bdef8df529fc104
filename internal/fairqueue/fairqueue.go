// Package fairqueue is a work queue that serves namespaces in turn and lets none hold every worker, so that one
// tenant's backlog does not delay another's job.
package fairqueue

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A failed reconcile is retried soon, and a lasting failure never waits long for its fix to be noticed.
const (
	firstRetry = 50 * time.Millisecond
	maxRetry   = 30 * time.Second
)

// ControllerOptions gives a controller the fair queue.
func ControllerOptions() controller.Options {
	return controller.Options{
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, maxRetry),
		NewQueue:    newQueue,
	}
}

func newQueue(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	fair := &queue{turns: newTurns()}
	fair.Typed = workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{Name: name, Queue: fair.turns})
	return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{
		DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(
			workqueue.TypedDelayingQueueConfig[reconcile.Request]{Name: name, Queue: fair}),
	})
}

// queue makes a worker wait, even while there is work, if that work's namespace may take no further worker.
type queue struct {
	*workqueue.Typed[reconcile.Request]
	turns *turns
}

func (q *queue) Get() (request reconcile.Request, shutdown bool) {
	if !q.turns.pick() {
		return reconcile.Request{}, true
	}
	return q.Typed.Get()
}

func (q *queue) Done(request reconcile.Request) {
	q.Typed.Done(request)
	q.turns.release(request.Namespace)
}

func (q *queue) ShutDown() {
	q.turns.close()
	q.Typed.ShutDown()
}

func (q *queue) ShutDownWithDrain() {
	q.turns.close()
	q.Typed.ShutDownWithDrain()
}
