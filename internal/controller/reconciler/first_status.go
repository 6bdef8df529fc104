package reconciler

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/internal/kueue"
)

// firstStatus puts off a new resource's first status until Kueue has answered its Workload, which usually takes milliseconds.
// One write and one event then say both that it waits and why. To the next reconcile it looks like a status write that was lost.
type firstStatus struct {
	// version is that of the resource when the Workload was created. An edit ends the wait.
	version string
	until   time.Time
}

// putOff begins the wait if this reconcile has queued a new resource, and returns when it ends. Otherwise it returns the zero time.
func (f *firstStatus) putOff(c *Context, isNew bool) time.Time {
	// On a manager Kueue may send the spec to a worker at once, and only status can tell a later edit from that spec.
	if !isNew || f.version != "" || !c.Workloads.CreatedBase() || c.Workloads.Side.Manager {
		return time.Time{}
	}
	f.version, f.until = c.Resource.GetResourceVersion(), c.Report.Now.Add(kueue.AnswerTime)
	return f.until
}

// waits reports whether there is nothing to say yet.
func (f *firstStatus) waits(resource client.Object, all family, now time.Time) bool {
	return f.version == resource.GetResourceVersion() && now.Before(f.until) && !kueue.Answered(all.workloads)
}
