package harness

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Fault is something that goes wrong with the requests that it matches. The first fault that
// applies to a request is the only one.
type Fault struct {
	When Matcher
	// Times limits how often the fault applies. With 0 it applies until it is removed.
	Times int
	// Every, in place of Times, strikes after each nth matching request that the API
	// server carried out with success.
	Every int

	// Delay holds each request back for a while, and Hold until the fault is removed.
	Delay time.Duration
	Hold  bool
	// Freeze stalls the events of matching watches, open ones too, until the fault is removed.
	// The operator's cache is then stale.
	Freeze bool

	// Status answers with this HTTP status, and Message words the refusal. With 200, Message is the body, as a kubelet's log is.
	Status  int
	Message string
	// Drop closes the connection without an answer.
	Drop bool
	// Kill kills the operator before it gets an answer. Restart also starts it again.
	Kill    bool
	Restart bool
	// Applied lets the API server carry the request out before Status, Drop or Kill strikes.
	Applied bool
}

// Injection is a Fault in force.
type Injection struct {
	fault   Fault
	seen    int
	hits    atomic.Int64
	removed chan struct{}
	remove  sync.Once
}

// Hits counts the requests that the fault has applied to.
func (i *Injection) Hits() int { return int(i.hits.Load()) }

// Remove ends the fault, and lets go of whatever it held.
func (i *Injection) Remove() { i.remove.Do(func() { close(i.removed) }) }

func (i *Injection) matches(r Request) bool {
	select {
	case <-i.removed:
		return false
	default:
		return i.fault.When(r)
	}
}

// Inject puts a fault in force.
func (p *Proxy) Inject(fault Fault) *Injection {
	p.mu.Lock()
	defer p.mu.Unlock()
	injection := &Injection{fault: fault, removed: make(chan struct{})}
	p.injections = append(p.injections, injection)
	return injection
}

// Fail answers matching requests with a status until the injection is removed.
func (p *Proxy) Fail(when Matcher, status int) *Injection {
	return p.Inject(Fault{When: when, Status: status})
}

// Freeze keeps changes of a resource from the operator's cache until the injection is removed.
func (p *Proxy) Freeze(resource string) *Injection {
	p.operator.waitSynced()
	return p.Inject(Fault{When: On("watch", resource), Freeze: true})
}

// Heal removes every fault.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, injection := range p.injections {
		injection.Remove()
	}
	p.injections = nil
}

// strike finds the fault that applies to a request, if any. The caller holds the lock.
func (p *Proxy) strike(r Request) *Injection {
	for _, injection := range p.injections {
		fault := injection.fault
		if fault.Freeze || !injection.matches(r) {
			continue
		}
		if fault.Every > 0 {
			return injection
		}
		if fault.Times == 0 || injection.Hits() < fault.Times {
			injection.hits.Add(1)
			return injection
		}
	}
	return nil
}

// due counts a request that succeeded, and reports whether a fault with Every strikes now.
func (p *Proxy) due(injection *Injection, index int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	injection.seen++
	if injection.seen%injection.fault.Every != 0 {
		return false
	}
	injection.hits.Add(1)
	p.requests[index].Injected = true
	return true
}

func (p *Proxy) freezer(r Request) *Injection {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.injections, func(i *Injection) bool { return i.fault.Freeze && i.matches(r) }); i >= 0 {
		return p.injections[i]
	}
	return nil
}
