package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stoker-operator/stoker/api/stoker"
)

// The values of spec.managedBy.
const (
	ManagedByOperator   = "sparkoperator.k8s.io/spark-operator"
	ManagedByMultiKueue = "kueue.x-k8s.io/multikueue"
)

// Dispatched reports whether the job runs on another cluster, which makes this one its manager.
func (s *SparkApplicationSpec) Dispatched() bool {
	return s.ManagedBy != nil && *s.ManagedBy == ManagedByMultiKueue
}

// ShowsWorkersStatus reports whether Kueue has just copied the worker's status over the manager's. The manager writes
// its own again at once, so a client that counts changes should skip such a version.
func (a *SparkApplication) ShowsWorkersStatus() bool {
	return a.Spec.Dispatched() && a.Status.Worker != nil && a.Status.Dispatch == nil
}

// DispatchStatus is how far the manager has read the reports of a worker.
type DispatchStatus struct {
	// Workload is the one that the current attempt was dispatched with.
	// +optional
	Workload string `json:"workload,omitempty"`
	// LimitsHash identifies the deadlines, the disruption budget and the maxRunning that were last seen, so that an edit is warned of once.
	// +optional
	LimitsHash string `json:"limitsHash,omitempty"`
	// WorkerUID is that of the application on the worker whose steps were last copied.
	// +optional
	WorkerUID types.UID `json:"workerUID,omitempty"`
	// Copied is the sequence number of the last of those steps.
	// +optional
	Copied int64 `json:"copied,omitempty"`
	// Outdated is what Copied was when the current attempt began. A report with no later step is about an earlier attempt.
	// +optional
	Outdated int64 `json:"outdated,omitempty"`
}

// WorkerReport is what a worker tells its manager. Kueue carries it there with the rest of the worker's status.
type WorkerReport struct {
	// Workload is the one that the job was dispatched with.
	// +optional
	Workload string `json:"workload,omitempty"`
	// UID is that of the application on the worker.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// AppState is its state there.
	// +optional
	AppState ApplicationState `json:"applicationState,omitzero"`
	// Ready is its Ready condition.
	// +optional
	Ready Readiness `json:"ready,omitzero"`
	// DriverInfo says where on the worker the driver and its UI are.
	// +optional
	DriverInfo DriverInfo `json:"driverInfo,omitzero"`
	// SparkApplicationID is Spark's own ID for the attempt.
	// +optional
	SparkApplicationID string `json:"sparkApplicationId,omitempty"`
	// SubmissionID labels the attempt's pods.
	// +optional
	SubmissionID string `json:"submissionID,omitempty"`
	// StartTime is when the driver was created.
	// +optional
	StartTime metav1.Time `json:"startTime,omitzero"`
	// ExecutorFailures counts the executors that failed.
	// +optional
	ExecutorFailures int32 `json:"executorFailures,omitempty"`
	// Grants counts the executors by the worker's quota that they run on.
	// +optional
	Grants *stoker.Grants `json:"grants,omitempty"`
	// Ended is the attempt, once it has succeeded or failed.
	// +optional
	Ended *Attempt `json:"ended,omitempty"`
	// Stopped says that the job was evicted, and that its pods have stopped.
	// +optional
	Stopped bool `json:"stopped,omitempty"`
	// Timeline lists the latest steps on the worker.
	// +optional
	// +listType=atomic
	Timeline []stoker.Step `json:"timeline,omitempty"`
}

// Readiness is the part of a Ready condition that means the same on another cluster.
type Readiness struct {
	// Holds says that the condition is true.
	// +optional
	Holds bool `json:"holds,omitempty"`
	// Reason is the condition's reason.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message is the condition's message.
	// +optional
	Message string `json:"message,omitempty"`
}
