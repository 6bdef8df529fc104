// Package lifecycle decides what happens next to a SparkApplication, a SparkConnect or a SparkCluster. It is pure:
// package reconciler takes a Snapshot, calls Decide and applies the Decision. Start with the table in transitions.go.
package lifecycle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/suspend"
)

// State is where a resource is in its life. Each kind's adapter maps it to and from what that kind stores.
type State string

// The states.
const (
	Waiting     State = "Waiting"     // The next attempt has not begun. It asks for quota.
	Active      State = "Active"      // An attempt has begun, and its pods are wanted. In a pause, only its driver is.
	Interrupted State = "Interrupted" // The attempt is being stopped through no fault of its own. The next keeps the Workload.
	Superseded  State = "Superseded"  // The spec was edited. The next attempt gets a new Workload.
	Ended       State = "Ended"       // The attempt succeeded or failed. Another may follow after a backoff.
	Finished    State = "Finished"    // No attempt follows unless the user edits the resource.
	Suspending  State = "Suspending"  // The pods are being stopped for spec.suspend.
	Suspended   State = "Suspended"   // There is no pod and no Workload.
)

// Fact is something about a resource that can cause a transition.
type Fact string

// The facts that an adapter or the reconciler reports.
const (
	DriverFound   Fact = "DriverFound"   // A driver exists that status does not record, because a status write was lost.
	DriverExited  Fact = "DriverExited"  // The driver has ended, and Stoker did not stop it.
	DriverUnseen  Fact = "DriverUnseen"  // The cache lacks the driver, and the API server has not been asked.
	DriverLost    Fact = "DriverLost"    // The API server lacks the driver too.
	Failed        Fact = "Failed"        // The attempt has passed a limit, or its server has failed.
	Refused       Fact = "Refused"       // The API server will not create something that the attempt needs.
	Abandoned     Fact = "Abandoned"     // The client that submitted the job would not follow another driver.
	EndedByItself Fact = "EndedByItself" // The last attempt had an outcome of its own before anything interrupted it.
	NoRetry       Fact = "NoRetry"       // The restart policy allows no further attempt.

	Edited       Fact = "Edited"       // The spec was edited, and nothing has to stop for that.
	Outdated     Fact = "Outdated"     // An edit or a rerun has a job start again, with a new Workload.
	NeedsNewPods Fact = "NeedsNewPods" // A server's pods must all be replaced, under the same Workload if it still fits.
	Corrected    Fact = "Corrected"    // A server that had failed for good was changed.
	Invalid      Fact = "Invalid"      // The spec cannot run.

	Evicted       Fact = "Evicted"       // Kueue took the quota back, or somebody removed the Workload.
	Deactivated   Fact = "Deactivated"   // Kueue has given up on the Workload.
	StrayWorkload Fact = "StrayWorkload" // A Workload was made for an attempt that turns out to run without one.
	PodsRemain    Fact = "PodsRemain"    // Pods of an earlier attempt still exist.
	NameTaken     Fact = "NameTaken"     // A pod of a deleted resource has a name that the attempt needs.

	PoliciesUnusable Fact = "PoliciesUnusable" // A SparkPolicy for the namespace is invalid, or the policies cannot be read.

	AwaitsManager  Fact = "AwaitsManager"  // The attempt ran for a manager cluster, which decides what follows it.
	WorkerStopping Fact = "WorkerStopping" // The worker cluster has yet to report that the attempt's pods have stopped.
	WorkerSilent   Fact = "WorkerSilent"   // It has not in time, and may be running the attempt still.
)

// The facts that Decide derives: the first from the time, and the others from the rule in package suspend.
const (
	BackoffOver    Fact = "BackoffOver"
	SuspendAsked        = Fact(suspend.Asked)
	HoldIncomplete      = Fact(suspend.Incomplete)
	HoldComplete        = Fact(suspend.Complete)
	Resumed             = Fact(suspend.Resumed)

	PauseAsked      = Fact(suspend.PauseAsked)
	PauseIncomplete = Fact(suspend.PauseIncomplete)
	PauseComplete   = Fact(suspend.PauseComplete)
	PauseEnded      = Fact(suspend.PauseEnded)
	AfterPause      = Fact(suspend.AfterPause)
)

// Cause is a fact, with what status needs to report it. Only Fact is always set.
type Cause struct {
	Fact            Fact
	Reason, Message string
	ExitCode        *int32
	Time            metav1.Time
	Err             error
}

// Snapshot is all that a decision rests on.
type Snapshot struct {
	State  State
	Causes []Cause
	// Suspend is spec.suspend, and HoldAnnounced says that status reports the suspension as complete.
	Suspend, HoldAnnounced bool
	HasWorkload            bool
	// KeepDriver says that spec.suspendPolicy asks for a pause, and that there is a running driver to keep.
	KeepDriver bool
	// GatesExecutors says that the executors wait for quota under an admitted Workload, and Floor what has become of their slots.
	GatesExecutors bool
	Floor          stoker.FloorState
	// RetryAt is when the backoff after an Ended attempt is over.
	RetryAt time.Time
	// Confirmed says that the pods were read from the API server, and not from the cache.
	Confirmed bool
}

// Add reports a cause. Of two with the same fact, the first counts.
func (s *Snapshot) Add(cause Cause) { s.Causes = append(s.Causes, cause) }

// AddIf reports a fact that needs no explanation, if it holds.
func (s *Snapshot) AddIf(holds bool, fact Fact) {
	if holds {
		s.Add(Cause{Fact: fact})
	}
}

func (s *Snapshot) find(facts ...Fact) (Cause, bool) {
	if i := slices.IndexFunc(s.Causes, func(cause Cause) bool { return slices.Contains(facts, cause.Fact) }); i >= 0 {
		return s.Causes[i], true
	}
	return Cause{}, false
}

// hold is the snapshot as the rule for spec.suspend sees it.
func (s *Snapshot) hold() suspend.Hold {
	_, podsRemain := s.find(PodsRemain)
	hold := suspend.Hold{
		Wanted: s.Suspend, Suspending: s.State == Suspending, Suspended: s.State == Suspended,
		Announced: s.HoldAnnounced, PodsRemain: podsRemain, HasWorkload: s.HasWorkload,
	}
	if s.State == Active {
		_, driverMustStop := s.find(Evicted, Deactivated, StrayWorkload, NeedsNewPods, Invalid)
		hold.MayPause, hold.Floor = s.KeepDriver && s.GatesExecutors && !driverMustStop, s.Floor
	}
	return hold
}
