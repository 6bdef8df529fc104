package v1beta2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stoker-operator/stoker/api/stoker"
)

// SparkApplicationStatus is what Stoker has seen of an application and done about it.
type SparkApplicationStatus struct {
	stoker.Progress `json:",inline"`

	// AppState is the state as Airflow, Flyte and Argo CD read it. It is empty while the application waits to start.
	// +optional
	AppState ApplicationState `json:"applicationState"`
	// DriverInfo says where the driver and its UI are.
	// +optional
	DriverInfo DriverInfo `json:"driverInfo"`
	// SparkApplicationID is Spark's own ID for the current attempt.
	// +optional
	SparkApplicationID string `json:"sparkApplicationId,omitempty"`
	// SubmissionID identifies the latest attempt, and labels its pods.
	// +optional
	SubmissionID string `json:"submissionID,omitempty"`
	// SubmissionAttempts counts the tries at creating the current driver.
	// +optional
	SubmissionAttempts int32 `json:"submissionAttempts,omitempty"`
	// ExecutionAttempts counts the drivers started for this spec, except those stopped by a suspension or an eviction.
	// +optional
	ExecutionAttempts int32 `json:"executionAttempts,omitempty"`
	// LastSubmissionAttemptTime is when the latest attempt began.
	// +optional
	// +nullable
	LastSubmissionAttemptTime metav1.Time `json:"lastSubmissionAttemptTime,omitzero"`
	// TerminationTime is when the latest attempt ended.
	// +optional
	// +nullable
	TerminationTime metav1.Time `json:"terminationTime,omitzero"`
	// ExecutorState maps pod names to states, for the live executors and a few that ended.
	// It is present, even if empty, while the application is RUNNING.
	// +optional
	ExecutorState map[string]ExecutorState `json:"executorState,omitzero"`
	// ExecutorFailures counts the executors of this attempt that failed without Stoker having stopped them.
	// +optional
	ExecutorFailures int32 `json:"executorFailures,omitempty"`
	// ExecutorFailuresSince is when that count began. It starts afresh after spark.executor.failuresValidityInterval.
	// +optional
	ExecutorFailuresSince *metav1.Time `json:"executorFailuresSince,omitempty"`
	// LastExecutorFailure says how the last of them failed.
	// +optional
	LastExecutorFailure string `json:"lastExecutorFailure,omitempty"`
	// CountedExecutors are the IDs of the failed executors whose pods still exist, so that none is counted twice.
	// +optional
	// +listType=atomic
	CountedExecutors []int64 `json:"countedExecutors,omitzero"`
	// LastExecutorID is the highest executor ID seen in this attempt.
	// +optional
	LastExecutorID int64 `json:"lastExecutorID,omitempty"`
	// DriverUID tells the latest attempt's driver pod from others of the same name.
	// +optional
	DriverUID types.UID `json:"driverUID,omitempty"`
	// DriverStuckSince is when the kubelet first said that the driver cannot start.
	// +optional
	DriverStuckSince *metav1.Time `json:"driverStuckSince,omitempty"`
	// ExposurePending is true until the UI Service, the Ingresses, the HTTPRoute and the disruption budget have been created.
	// +optional
	ExposurePending bool `json:"exposurePending,omitempty"`
	// PodGroup is the batch scheduler's PodGroup, while there is one.
	// +optional
	PodGroup *PodGroupReference `json:"podGroup,omitempty"`
	// HTTPRoute names the HTTPRoute to delete when the attempt is over.
	// +optional
	HTTPRoute string `json:"httpRoute,omitempty"`
	// Dispatch is present on the manager of a job that MultiKueue runs.
	// +optional
	Dispatch *DispatchStatus `json:"dispatch,omitempty"`
	// Worker is written on the worker of such a job, and copied to the manager.
	// +optional
	Worker *WorkerReport `json:"worker,omitempty"`

	// Run numbers the current attempt from 0, and never goes back. The attempt's IDs and object names derive from it.
	// +optional
	Run int32 `json:"run,omitempty"`
	// SpecHash identifies the values of the fields that restart the job, as they were last acted on.
	// +optional
	SpecHash string `json:"specHash,omitempty"`
	// ObservedRerun is the value of the rerun annotation that was last acted on.
	// +optional
	ObservedRerun string `json:"observedRerun,omitempty"`
	// ConsecutiveFailures counts the failed attempts since the last stable one, and scales the delay of the next retry.
	// +optional
	ConsecutiveFailures int32 `json:"consecutiveFailures,omitempty"`
	// AirflowTask says how far the task is, if Airflow's SparkKubernetesOperator made the application: Waiting, Following or Ended.
	// +optional
	AirflowTask AirflowTaskState `json:"airflowTask,omitempty"`
	// Attempts says how the last few attempts ended, oldest first.
	// +optional
	// +listType=atomic
	Attempts []Attempt `json:"attempts,omitempty"`
}

// ApplicationState is a state, and the error that led to it.
type ApplicationState struct {
	// State is absent while the application waits for quota.
	// +optional
	State ApplicationStateType `json:"state,omitempty"`
	// ErrorMessage says why the application failed, or why its driver cannot start.
	// +optional
	ErrorMessage string `json:"errorMessage,omitempty"`
}

// ApplicationStateType is a state of an application.
type ApplicationStateType string

// The states, with the values that clients of the Kubeflow Spark Operator expect.
const (
	StateNew              ApplicationStateType = ""
	StateSubmitted        ApplicationStateType = "SUBMITTED"
	StateRunning          ApplicationStateType = "RUNNING"
	StateSucceeding       ApplicationStateType = "SUCCEEDING"
	StateCompleted        ApplicationStateType = "COMPLETED"
	StateFailing          ApplicationStateType = "FAILING"
	StateFailed           ApplicationStateType = "FAILED"
	StateSubmissionFailed ApplicationStateType = "SUBMISSION_FAILED"
	StatePendingRerun     ApplicationStateType = "PENDING_RERUN"
	StateInvalidating     ApplicationStateType = "INVALIDATING"
	StateSuspending       ApplicationStateType = "SUSPENDING"
	StateSuspended        ApplicationStateType = "SUSPENDED"
	StateResuming         ApplicationStateType = "RESUMING"
	// StateUnknown is read but never written, because Airflow's sensor fails on it.
	StateUnknown ApplicationStateType = "UNKNOWN"
)

// Terminal reports whether an application in this state stays there until it is edited.
func (s ApplicationStateType) Terminal() bool { return s == StateCompleted || s == StateFailed }

// AirflowTaskState is what the task of Airflow's SparkKubernetesOperator may be doing, given the states that it was shown.
type AirflowTaskState string

// The states of an Airflow task.
const (
	// AirflowWaiting is a task that waits for a driver to start, whichever attempt's it is.
	AirflowWaiting AirflowTaskState = "Waiting"
	// AirflowFollowing is a task that ends with the present driver, or at once if there is none. No other driver is started.
	AirflowFollowing AirflowTaskState = "Following"
	// AirflowEnded is the task of an application that has finished. A rerun after that is not Airflow's.
	AirflowEnded AirflowTaskState = "Ended"
)

// ExecutorState is the state of one executor pod.
type ExecutorState string

// The states of an executor.
const (
	ExecutorPending   ExecutorState = "PENDING"
	ExecutorRunning   ExecutorState = "RUNNING"
	ExecutorCompleted ExecutorState = "COMPLETED"
	ExecutorFailed    ExecutorState = "FAILED"
	ExecutorUnknown   ExecutorState = "UNKNOWN"
)

// DriverInfo says where the driver and its UI are.
type DriverInfo struct {
	// PodName is the name of the driver pod.
	// +optional
	PodName string `json:"podName,omitempty"`
	// WebUIServiceName is the Service in front of the Spark UI.
	// +optional
	WebUIServiceName string `json:"webUIServiceName,omitempty"`
	// WebUIPort is that Service's port.
	// +optional
	WebUIPort int32 `json:"webUIPort,omitempty"`
	// WebUIAddress is that Service's cluster IP and port.
	// +optional
	WebUIAddress string `json:"webUIAddress,omitempty"`
	// WebUIIngressName is the Ingress in front of the Spark UI.
	// +optional
	WebUIIngressName string `json:"webUIIngressName,omitempty"`
	// WebUIRouteName is the HTTPRoute in front of the Spark UI.
	// +optional
	WebUIRouteName string `json:"webUIRouteName,omitempty"`
	// WebUIIngressAddress is the UI's URL outside the cluster: that of the Ingress, or else that of the HTTPRoute.
	// +optional
	WebUIIngressAddress string `json:"webUIIngressAddress,omitempty"`
}

// PodGroupReference names a PodGroup in the application's namespace.
type PodGroupReference struct {
	// APIVersion tells Volcano's PodGroup from that of scheduler-plugins.
	APIVersion string `json:"apiVersion"`
	// Name is the PodGroup's name.
	Name string `json:"name"`
}

// Attempt records how one try at running the application ended.
type Attempt struct {
	// Run is the attempt's number.
	Run int32 `json:"run"`
	// SubmissionID is the label on the attempt's pods.
	// +optional
	SubmissionID string `json:"submissionID,omitempty"`
	// SparkApplicationID is Spark's own ID for the attempt, if it had a driver.
	// +optional
	SparkApplicationID string `json:"sparkApplicationId,omitempty"`
	// HistoryURL is the attempt's page on the history server, if the operator has --history-url-format.
	// +optional
	HistoryURL string `json:"historyURL,omitempty"`
	// Cluster is the worker that MultiKueue gave the attempt to.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// StartTime is when the attempt began.
	// +optional
	StartTime metav1.Time `json:"startTime,omitzero"`
	// EndTime is when the attempt ended, or was told to stop.
	EndTime metav1.Time `json:"endTime"`
	// Outcome says in one word how the attempt ended.
	Outcome Outcome `json:"outcome"`
	// ExitCode is that of the driver's Spark container, if it exited.
	// +optional
	ExitCode *int32 `json:"exitCode,omitempty"`
	// Message says how the attempt ended.
	// +optional
	Message string `json:"message,omitempty"`
	// Policies names the SparkPolicies that the attempt ran under.
	// +optional
	// +listType=atomic
	Policies []string `json:"policies,omitempty"`
}

// Outcome is how an attempt ended.
type Outcome string

// OutcomeSucceeded is a driver that exited with code 0.
const OutcomeSucceeded Outcome = "Succeeded"

// Outcomes that the restart policy treats as failures.
const (
	OutcomeError                 Outcome = "Error"
	OutcomeOutOfMemory           Outcome = "OutOfMemory"
	OutcomeNodeEvicted           Outcome = "NodeEvicted"
	OutcomeDeleted               Outcome = "Deleted"
	OutcomeDriverStuck           Outcome = "DriverStuck"
	OutcomeStartDeadlineExceeded Outcome = "StartDeadlineExceeded"
	OutcomeDeadlineExceeded      Outcome = "DeadlineExceeded"
	OutcomeExecutorFailures      Outcome = "TooManyExecutorFailures"
	OutcomeSubmissionFailed      Outcome = "SubmissionFailed"
	OutcomePolicyViolated        Outcome = stoker.ReasonPolicyViolated
)

// Outcomes that fail the application whatever its restart policy.
const (
	OutcomeInvalidSpec Outcome = stoker.ReasonInvalidSpec
	// OutcomeDeactivated is Kueue giving up on the Workload: its time limit, its requeue limit or a rejected check.
	OutcomeDeactivated Outcome = "DeactivatedByKueue"
	// OutcomeAbandoned is an application that its Airflow task no longer waits for. To run it would repeat the work of the task's retry.
	OutcomeAbandoned Outcome = "AbandonedByAirflow"
)

// Outcomes that spend no retry.
const (
	OutcomeSuspended Outcome = "Suspended"
	OutcomePreempted Outcome = "Preempted"
	// OutcomeQuotaRevoked is any other way of losing the Workload's quota.
	OutcomeQuotaRevoked Outcome = "QuotaRevoked"
	// OutcomeSuperseded is an edit or a rerun.
	OutcomeSuperseded Outcome = "Superseded"
)

// Interrupted reports whether the attempt was stopped through no fault of its own.
func (o Outcome) Interrupted() bool {
	return o == OutcomeSuspended || o == OutcomePreempted || o == OutcomeQuotaRevoked || o == OutcomeSuperseded
}

// Event reasons of an application, as the Kubeflow Spark Operator names them.
const (
	EventAdded             = "SparkApplicationAdded"
	EventSubmitted         = "SparkApplicationSubmitted"
	EventSubmissionFailed  = "SparkApplicationSubmissionFailed"
	EventCompleted         = "SparkApplicationCompleted"
	EventFailed            = "SparkApplicationFailed"
	EventPendingRerun      = "SparkApplicationPendingRerun"
	EventSuspending        = "SparkApplicationSuspending"
	EventSuspended         = "SparkApplicationSuspended"
	EventResuming          = "SparkApplicationResuming"
	EventDriverRunning     = "SparkDriverRunning"
	EventDriverCompleted   = "SparkDriverCompleted"
	EventDriverFailed      = "SparkDriverFailed"
	EventDriverNotFound    = "SparkDriverNotFound"
	EventExecutorPending   = "SparkExecutorPending"
	EventExecutorRunning   = "SparkExecutorRunning"
	EventExecutorCompleted = "SparkExecutorCompleted"
	EventExecutorFailed    = "SparkExecutorFailed"
)

// Event reasons of an application that Stoker adds.
const (
	EventDriverCannotStart   = "SparkDriverCannotStart"
	EventExecutorCannotStart = "SparkExecutorCannotStart"
	// EventLaunchDelayed reports a full ResourceQuota.
	EventLaunchDelayed = "SparkApplicationLaunchDelayed"
	// EventExposureFailed reports that the UI Service, an Ingress, the HTTPRoute or the disruption budget was refused.
	EventExposureFailed = "SparkDriverExposureFailed"
	// EventEvictedOnWorker reports, on a manager, that the worker's own Kueue evicted the job.
	EventEvictedOnWorker = "KueueEvictedOnWorker"
	// EventNotRestarted reports that the restart policy is overruled, because retries are left to Airflow.
	EventNotRestarted = "SparkApplicationNotRestarted"
)
