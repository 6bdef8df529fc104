package stoker

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Runs is the part of status in which a SparkConnect or SparkCluster, which never completes, counts its starts.
type Runs struct {
	// Run numbers the starts from 0, and never goes back. The name of the Workload derives from it.
	// +optional
	Run int32 `json:"run,omitempty"`
	// RunStartTime is when the pods of this run were asked for. It is absent while there are none.
	// +optional
	RunStartTime *metav1.Time `json:"runStartTime,omitempty"`
	// SpecHash identifies the values of the fields that start a new run, as they were last acted on.
	// +optional
	SpecHash string `json:"specHash,omitempty"`
	// ObservedRerun is the value of the rerun annotation that was last acted on.
	// +optional
	ObservedRerun string `json:"observedRerun,omitempty"`
	// ConsecutiveFailures counts the runs that failed since the last stable one, and scales the delay of the next.
	// +optional
	ConsecutiveFailures int32 `json:"consecutiveFailures,omitempty"`
	// StuckSince is when the kubelet first said that a container which the run needs cannot start.
	// +optional
	StuckSince *metav1.Time `json:"stuckSince,omitempty"`
	// RetryTime is when the next run may begin, after one that failed.
	// +optional
	RetryTime *metav1.Time `json:"retryTime,omitempty"`
}

// Phases of SparkConnect and SparkCluster, besides those that every kind shares.
const (
	PhaseStarting = "STARTING"
	PhaseRunning  = "RUNNING"
	// PhaseDegraded was running, and now lacks a pod that it needs.
	PhaseDegraded = "DEGRADED"
	// PhaseUpdating is replacing its pods one by one, and keeps its quota.
	PhaseUpdating = "UPDATING"
	// PhaseRestarting is stopping one run, or waiting to begin the next.
	PhaseRestarting = "RESTARTING"
	// PhaseFailed lasts until the resource is edited.
	PhaseFailed = "FAILED"
)

// Reasons of their Ready condition. The first three are also reasons of Warning events.
const (
	// ReasonObjectRefused is the API server refusing a pod or another child, or its name being taken.
	ReasonObjectRefused = "ObjectRefused"
	// ReasonServerFailed is a Spark Connect server that exited, was evicted from its node or could not start,
	// or a cluster that could not start.
	ReasonServerFailed = "ServerFailed"
	// ReasonDeactivatedByKueue is Kueue giving up on the Workload: its time limit, its requeue limit or a rejected check.
	ReasonDeactivatedByKueue = "DeactivatedByKueue"
	ReasonServerNotReady     = "ServerNotReady"
	ReasonMasterNotReady     = "MasterNotReady"
	ReasonWorkersNotReady    = "WorkersNotReady"
)

// Event reasons of SparkConnect and SparkCluster.
const (
	EventReady      = "Ready"
	EventDegraded   = "Degraded"
	EventUpdating   = "Updating"
	EventRestarting = "Restarting"
)

// SchemaAnnotation marks a CRD as Stoker's own edition of an API that another operator also defines.
const SchemaAnnotation = Prefix + "schema"
