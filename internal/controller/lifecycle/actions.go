package lifecycle

// Action is something that the reconciler does. One that has to wait is not done yet, and a later reconcile repeats it.
type Action string

// The actions.
const (
	AcceptEdit Action = "AcceptEdit" // Record the spec's generation and hash.

	EnsureObjects Action = "EnsureObjects" // Create the objects that outlast an attempt, such as a server's Service.
	Admit         Action = "Admit"         // Ask Kueue for quota. Done once pods may start.
	Launch        Action = "Launch"        // Start the attempt. May find Refused, as the two above may.
	Supervise     Action = "Supervise"     // Grant quota to executors and report health. May find that the attempt is over.

	MarkDriver     Action = "MarkDriver"     // Note on the driver why it is stopped, in case the status write is lost.
	ReportEviction Action = "ReportEviction" // Say in status why the pods are stopping.
	StopPods       Action = "StopPods"       // Delete every pod, and whatever would bring one back.
	StopLeftovers  Action = "StopLeftovers"  // The same, but leave the pods that are kept for their logs.
	AwaitPodsGone  Action = "AwaitPodsGone"  // Done once no pod stands in the next attempt's way.
	AwaitPodName   Action = "AwaitPodName"   // Hold no Workload while a deleted resource's pod has the name.
	AwaitPolicies  Action = "AwaitPolicies"  // Say what is wrong with the policies, and hold no quota meanwhile.

	// The first three are done only once a live read shows that no pod holds quota.
	RequeueWorkload Action = "RequeueWorkload" // Give evicted quota back, and keep the place in the queue.
	FinishWorkload  Action = "FinishWorkload"  // Mark the Workload finished, with the attempt's outcome.
	DeleteWorkload  Action = "DeleteWorkload"  // Give up the quota and the place in the queue.
	DiscardWorkload Action = "DiscardWorkload" // Delete a Workload that no pod runs on.

	BeginHold    Action = "BeginHold"    // Record the suspension, and which Workload it has to release.
	AnnounceHold Action = "AnnounceHold" // Done once every pod is gone. Gives the event SuspendHeld, once.
	KeepHold     Action = "KeepHold"     // Keep the objects that outlast an attempt, and check Kueue's set-up.
	EndHold      Action = "EndHold"      // Record that spec.suspend was cleared.

	BeginPause     Action = "BeginPause"     // Record the pause. From then on, no executor gets quota.
	DrainExecutors Action = "DrainExecutors" // Stop the executors that are not gated, and leave the driver running.
	ReleaseFloor   Action = "ReleaseFloor"   // Give back all quota but the driver's, once a live read shows no executor holding any.
	AnnouncePause  Action = "AnnouncePause"  // Record that the pause is complete, and give the event SuspendHeld.
	EndPause       Action = "EndPause"       // Record that spec.suspend was cleared, and name the floor Workload.
	KeepFloor      Action = "KeepFloor"      // Create the floor Workload, follow it, and replace it if it is evicted.
)
