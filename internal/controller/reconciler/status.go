package reconciler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/apierror"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/dryrun"
	"github.com/stoker-operator/stoker/internal/events"
)

// Statuses saves the status and publishes the events of one kind's resources, queued or not.
type Statuses struct {
	mu     sync.Mutex
	byName map[types.NamespacedName]*Status
}

// Status is what this process knows about one resource's status. It only spares requests, so losing it is safe.
// One reconcile at a time uses it.
type Status struct {
	owner children.Owner
	// version is a resource version that is known to have the latest status, or "".
	version string
	savedAt time.Time
	// restsUntil puts off the next reconcile of a resource with many pods.
	restsUntil     time.Time
	first          firstStatus
	published      events.Ledger
	executorDryRun dryrun.ExecutorTry
	// kept is set on a manager, where the status that counts is kept outside the resource.
	kept *keptStatus
}

// Of returns what is known about a resource, which has the given progress saved.
func (s *Statuses) Of(owner children.Owner, saved *stoker.Progress) *Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName == nil {
		s.byName = map[types.NamespacedName]*Status{}
	}
	if known := s.byName[owner.NamespacedName]; known == nil || known.owner != owner {
		s.byName[owner.NamespacedName] = &Status{owner: owner, published: events.NewLedger(saved)}
	}
	return s.byName[owner.NamespacedName]
}

// Forget is for a resource that is gone.
func (s *Statuses) Forget(name types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byName, name)
}

func (s *Statuses) restsUntil(name types.NamespacedName) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.byName[name]; known != nil {
		return known.restsUntil
	}
	return time.Time{}
}

func (s *Status) newerThan(cached metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(s.version, cached.GetResourceVersion())
	return err == nil && order > 0
}

// Save writes a resource's status under an optimistic lock, and reports a refusal. The timeline is the one in that status.
// After the write, pruned says whether the API server dropped Stoker's fields.
func (s *Status) Save(
	ctx context.Context, env Env, resource client.Object, timeline *[]stoker.Step, report *events.Report, pruned func() bool,
) error {
	*timeline = s.published.Trim(*timeline)
	return s.write(ctx, env, resource, report, pruned)
}

func (s *Status) write(ctx context.Context, env Env, resource client.Object, report *events.Report, pruned func() bool) error {
	from := resource.GetResourceVersion()
	s.version = "" // Until the answer is in, it is unknown whether the write happened.
	err := s.kept.save(ctx, env, resource)
	if err == nil {
		err = env.Client.Status().Update(ctx, resource)
	}
	if err == nil && pruned() {
		err = apierrors.NewBadRequest("the installed CRD drops Stoker's status fields; apply Stoker's CRDs")
	}
	if apierror.Refused(err) {
		report.Notify(corev1.EventTypeWarning, stoker.EventStatusUpdateFailed, from,
			fmt.Sprintf("The API server refused a status update: %v", err))
	}
	if err != nil {
		return fmt.Errorf("saving status: %w", err)
	}
	s.version, s.savedAt = resource.GetResourceVersion(), report.Now
	return nil
}

// Publish creates the events for the saved timeline and for the report's notices. It returns when to refresh one, or the zero time.
func (s *Status) Publish(ctx context.Context, env Env, saved *stoker.Progress, report *events.Report) (time.Time, error) {
	refresh, err := env.Events.Publish(ctx, s.owner, saved, &s.published, report.Now)
	return refresh, errors.Join(err, env.Events.Notify(ctx, s.owner, report.Notices(), &s.published, report.Now))
}

// saveUsage writes the saved status again with only its usage changed, and returns the result. The rest may not be ready to save.
func (r *Reconciler[T]) saveUsage(ctx context.Context, status *Status, saved T, report *events.Report) (T, error) {
	ahead := saved.DeepCopyObject().(T)
	r.kind.Progress(ahead).Usage = report.Usage.DeepCopy()
	return ahead, status.write(ctx, r.env, ahead, report, func() bool { return false })
}
