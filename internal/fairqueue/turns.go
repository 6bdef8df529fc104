package fairqueue

import (
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// One worker in reserveShare, and at least one, is kept for namespaces that hold none.
const reserveShare = 5

// turns decides which request a free worker gets. It is the storage of the work queue around it, which drops duplicates.
type turns struct {
	mu      sync.Mutex
	changed *sync.Cond
	closed  bool

	// order has each namespace with waiting requests once, the next to be served first.
	order   []string
	waiting map[string][]reconcile.Request
	// picked are requests whose workers are about to Pop them.
	picked []reconcile.Request
	length int

	// held counts the busy workers by namespace.
	held       map[string]int
	busy, idle int
	// workers is the most that were ever busy or idle at once, since a queue is not told how many there are.
	workers int
}

func newTurns() *turns {
	t := &turns{waiting: map[string][]reconcile.Request{}, held: map[string]int{}}
	t.changed = sync.NewCond(&t.mu)
	return t
}

// pick blocks until there is a request that the calling worker may take, and readies it for Pop. It returns false once closed and empty.
func (t *turns) pick() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle++
	defer func() { t.idle-- }()
	t.workers = max(t.workers, t.busy+t.idle)
	for {
		if at := slices.IndexFunc(t.order, t.mayTakeWorker); at >= 0 {
			t.take(at)
			// There may be work for another idle worker too.
			t.changed.Signal()
			return true
		}
		if t.closed {
			return false
		}
		t.changed.Wait()
	}
}

func (t *turns) mayTakeWorker(namespace string) bool {
	return t.closed || t.held[namespace] == 0 || t.workers-t.busy > max(1, t.workers/reserveShare)
}

func (t *turns) take(at int) {
	namespace := t.order[at]
	requests := t.waiting[namespace]
	t.order = slices.Delete(t.order, at, at+1)
	if len(requests) > 1 {
		t.waiting[namespace] = requests[1:]
		t.order = append(t.order, namespace)
	} else {
		delete(t.waiting, namespace)
	}
	t.picked = append(t.picked, requests[0])
	t.held[namespace]++
	t.busy++
}

func (t *turns) release(namespace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.busy--
	if t.held[namespace]--; t.held[namespace] == 0 {
		delete(t.held, namespace)
	}
	t.changed.Signal()
}

func (t *turns) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.changed.Broadcast()
}

func (*turns) Touch(reconcile.Request) {}

func (t *turns) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.length
}

func (t *turns) Push(request reconcile.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting[request.Namespace]) == 0 {
		t.order = append(t.order, request.Namespace)
	}
	t.waiting[request.Namespace] = append(t.waiting[request.Namespace], request)
	t.length++
	t.changed.Signal()
}

func (t *turns) Pop() reconcile.Request {
	t.mu.Lock()
	defer t.mu.Unlock()
	request := t.picked[0]
	t.picked = t.picked[1:]
	t.length--
	return request
}
