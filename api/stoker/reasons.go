package stoker

// Condition types.
const (
	// ConditionAdmitted is true while Kueue's quota is held. It is absent for a resource that needs none.
	ConditionAdmitted = "Admitted"
	// ConditionFloorAdmitted is the same for the floor Workload. It is present only after a pause has ended.
	ConditionFloorAdmitted = "FloorAdmitted"
	// ConditionSuspended is true once spec.suspend has taken effect: no pod is left, or in a pause no executor runs.
	ConditionSuspended = "Suspended"
	// ConditionReady is true while Spark runs. Its reason and message explain every other phase.
	ConditionReady = "Ready"
	// ConditionComplete is true once an application has succeeded for good.
	ConditionComplete = "Complete"
	// ConditionFailed is true once a resource has failed for good.
	ConditionFailed = "Failed"
	// ConditionBurstReclaimable is false while pods burst on quota that Kueue cannot be relied on to take back.
	ConditionBurstReclaimable = "BurstReclaimable"
	// ConditionDeletionRefused is true while the API server refuses to delete a pod that has to stop, and otherwise absent.
	ConditionDeletionRefused = "DeletionRefused"
)

// Reasons of the Admitted and FloorAdmitted conditions. While a resource waits, Ready repeats them.
const (
	ReasonAdmitted          = "Admitted"
	ReasonWaitingForQuota   = "WaitingForQuota"
	ReasonWaitingForChecks  = "WaitingForAdmissionChecks"
	ReasonRequeueBackoff    = "RequeueBackoff"
	ReasonQueueInactive     = "QueueInactive"
	ReasonEvicted           = "Evicted"
	ReasonDeactivated       = "Deactivated"
	ReasonWorkloadDeleted   = "WorkloadDeleted"
	ReasonWorkloadRefused   = "WorkloadRefused"
	ReasonWaitingForOldPods = "WaitingForOldPods"
	ReasonQuotaReleased     = "QuotaReleased"
)

// Reasons of the Admitted condition for a set-up that needs fixing. Each is also the reason of a Warning event.
const (
	ReasonQueueRequired           = "QueueRequired"
	ReasonKueueNotInstalled       = "KueueNotInstalled"
	ReasonLocalQueueNotFound      = "LocalQueueNotFound"
	ReasonPriorityClassNotFound   = "PriorityClassNotFound"
	ReasonRequestNeverFits        = "RequestNeverFits"
	ReasonKueueIntegrationEnabled = "KueueIntegrationEnabled"
	ReasonPodsGatedTwice          = "PodsGatedTwice"
	ReasonInvalidKueueLabel       = "InvalidKueueLabel"
)

// Reasons of the BurstReclaimable condition. The second is also the reason of a Warning event.
const (
	ReasonBurstReclaimable    = "PreemptionEnabled"
	ReasonBurstNotReclaimable = "BurstNotReclaimable"
)

// Reasons of the Ready, Suspended, Complete and Failed conditions. Ready may also carry the kubelet's
// or the scheduler's own reason, such as ImagePullBackOff or Unschedulable, and Failed an attempt's outcome.
const (
	ReasonStarting            = "Starting"
	ReasonRunning             = "Running"
	ReasonExecutorCannotStart = "ExecutorCannotStart"
	ReasonResourceQuotaFull   = "ResourceQuotaFull"
	ReasonAPIUnavailable      = "APIUnavailable"
	ReasonDriverTerminating   = "DriverTerminating"
	// ReasonWaitingForWorker is a job that MultiKueue has given to a worker cluster, which has not reported yet.
	ReasonWaitingForWorker = "WaitingForWorker"
	ReasonRetryBackoff     = "RetryBackoff"
	ReasonRestarting       = "Restarting"
	ReasonSuspending       = "Suspending"
	ReasonSuspended        = "Suspended"
	ReasonPausing          = "Pausing"
	ReasonPaused           = "Paused"
	ReasonResumed          = "Resumed"
	ReasonSucceeded        = "Succeeded"
	ReasonInvalidSpec      = "InvalidSpec"
)

// Reasons of the Ready condition for a resource that cannot make progress. Each is also the reason of a Warning event.
const (
	// ReasonExecutorsWaitingForQuota is a running driver whose executors are all still gated.
	ReasonExecutorsWaitingForQuota = "ExecutorsWaitingForQuota"
	// ReasonNoExecutors is a driver that has run for minutes without the executors that it should have asked for.
	ReasonNoExecutors = "NoExecutors"
	// ReasonPodDeletionRefused is also the reason of the DeletionRefused condition.
	ReasonPodDeletionRefused = "PodDeletionRefused"
)

// Event reasons that every kind shares.
const (
	EventAdmissionPending       = "KueueAdmissionPending"
	EventAdmitted               = "KueueAdmitted"
	EventSuspendHeld            = "SuspendHeld"
	EventEvicted                = "KueueEvicted"
	EventAdmissionRequestFailed = "KueueAdmissionRequestFailed"
	EventStatusUpdateFailed     = "StatusUpdateFailed"
	// EventWorkloadLost reports that someone else deleted or finished the base or floor Workload under running pods.
	EventWorkloadLost = "KueueWorkloadLost"
	// EventBurstLost reports that burst quota was handed back, or could not be used.
	EventBurstLost = "KueueBurstLost"
	// EventScaledDown reports that executors beyond spec.executor.maxRunning are being stopped.
	EventScaledDown = "ScaledDown"
	// EventCannotPause reports a running driver that is stopped although spec.suspendPolicy is KeepDriver.
	EventCannotPause = "CannotPause"
	// EventGateMissing reports an executor of a queued resource that could be scheduled before it had quota.
	EventGateMissing = "SchedulingGateMissing"
	// EventGrantRefused reports that the patch that releases a pod for scheduling was refused.
	EventGrantRefused = "GrantRefused"
	// EventResizeRefused reports that an executor runs without its memoryLimit, because the API server refused to resize it.
	EventResizeRefused = "ResizeRefused"
	// EventRouteFailed reports that a Spark Connect server runs without its GRPCRoute.
	EventRouteFailed = "RouteFailed"
	// EventPodLost reports that a pod stuck terminating no longer holds quota.
	EventPodLost = "PodStuckTerminating"
	// EventStalled repeats the Ready condition of a resource that has made no step for minutes, and does not wait in the queue.
	EventStalled = "Stalled"
	// EventQuotaTooSmall reports a driver or server that came out larger than its dry run, and so than its Workload.
	EventQuotaTooSmall = "PodLargerThanQuota"
	// EventFieldIgnored reports fields of the spec that safely have no effect.
	EventFieldIgnored = "FieldIgnored"
)
