package reconciler

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/events"
)

// memory is what this process knows about a resource beyond its status. It only saves requests:
// losing it is safe. One reconcile at a time uses it.
type memory struct {
	uid types.UID
	// version is a resource version that is known to have the latest status, or "".
	version string
	savedAt time.Time
	// restsUntil puts off the next reconcile over a resource with many pods.
	restsUntil     time.Time
	events         events.Ledger
	executorDryRun DryRun
}

func (m *memory) newerThan(cached metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(m.version, cached.GetResourceVersion())
	return err == nil && order > 0
}

type memories struct {
	mu     sync.Mutex
	byName map[types.NamespacedName]*memory
}

func (m *memories) of(ref children.Owner, found *stoker.Progress) *memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.byName[ref.NamespacedName]; known != nil && known.uid == ref.UID {
		return known
	}
	if m.byName == nil {
		m.byName = map[types.NamespacedName]*memory{}
	}
	fresh := &memory{uid: ref.UID, events: events.NewLedger(found)}
	m.byName[ref.NamespacedName] = fresh
	return fresh
}

// resting returns when the resource's rest ends, if that is after now.
func (m *memories) resting(name types.NamespacedName, now time.Time) (time.Time, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.byName[name]; known != nil && known.restsUntil.After(now) {
		return known.restsUntil, true
	}
	return time.Time{}, false
}

func (m *memories) forget(name types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byName, name)
}
