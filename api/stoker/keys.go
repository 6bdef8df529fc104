package stoker

// Prefix starts every label, annotation, finalizer and scheduling gate of Stoker's own.
const Prefix = "stoker-operator.github.io/"

// Labels that tie a pod, a Workload or another child to the resource that it was made for. They
// outlive the owner and reach pods that it does not own directly, which an owner reference does not.
const (
	// OwnerKindLabel also selects the Workloads that Stoker watches.
	OwnerKindLabel = Prefix + "owner-kind"
	OwnerNameLabel = Prefix + "owner-name"
	OwnerUIDLabel  = Prefix + "owner-uid"
)

// Labels shared with the Kubeflow Spark Operator.
const (
	// LaunchedLabel is "true" on every pod, and selects the pods that Stoker watches.
	LaunchedLabel = "sparkoperator.k8s.io/launched-by-spark-operator"
	// CreatedLabel is "true" on every other child, and selects those that Stoker watches.
	CreatedLabel      = "sparkoperator.k8s.io/created-by-spark-operator"
	AppNameLabel      = "sparkoperator.k8s.io/app-name"
	SubmissionIDLabel = "sparkoperator.k8s.io/submission-id"
)

// Labels that Spark defines.
const (
	RoleLabel          = "spark-role"
	ApplicationIDLabel = "spark-app-selector"
	ExecutorIDLabel    = "spark-exec-id"

	RoleDriver   = "driver"
	RoleExecutor = "executor"
)

// GrantLabel says which kind of quota a Workload stands for, or a pod runs on.
const (
	GrantLabel = Prefix + "grant"
	// GrantBase is the Workload that reserves the driver and the floor of executors.
	GrantBase = "base"
	// GrantFloor is the Workload that reserves the floor again after a pause.
	GrantFloor = "floor"
	// GrantBurst is the Workload of one pod beyond the floor.
	GrantBurst = "burst"
)

const (
	// QuotaGate is the scheduling gate that a pod keeps until a Workload covers it.
	QuotaGate = Prefix + "quota"
	// WorkloadAnnotation names the Workload that covers a pod. It never changes once set.
	WorkloadAnnotation = Prefix + "workload"
	// StoppedAnnotation marks a pod that Stoker deleted, with the reason, so that its end is not taken for a failure.
	StoppedAnnotation = Prefix + "stopped"
	// DrainsAnnotation marks an executor whose Spark container uses its grace period for draining, and for no hook of the user's.
	DrainsAnnotation = Prefix + "drains"
	// ToldToStopAnnotation keeps the time at which a driver was deleted, which the kubelet's own final delete overwrites.
	ToldToStopAnnotation = Prefix + "told-to-stop"
	// ResizeRefusedAnnotation marks an executor whose memory limit could not be raised, so that it is not tried again.
	ResizeRefusedAnnotation = Prefix + "resize-refused"
	// PodNameAnnotation repeats a driver's name, which tells it from a copy once it has no owner reference.
	PodNameAnnotation = Prefix + "pod-name"
	// SpecHashAnnotation identifies the spec that a driver pod or a Workload was made from.
	SpecHashAnnotation = Prefix + "spec-hash"
	// RerunAnnotation is set by users: each new value runs the application again from the start.
	RerunAnnotation = Prefix + "rerun"
	// RemoveWithJobAnnotation is "true" on an object that kubectl stoker run makes a dependent of the application beside it.
	RemoveWithJobAnnotation = Prefix + "remove-with-job"
	// OutcomeFinalizer keeps a driver pod until its outcome is saved in status, and a server pod until status names it.
	OutcomeFinalizer = Prefix + "outcome"
	// QuotaFinalizer keeps a Workload that MultiKueue made until its pods have stopped. MultiKueue itself does not wait for them.
	QuotaFinalizer = Prefix + "quota"
)
