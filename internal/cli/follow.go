package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const (
	// operatorSilenceTimeout is how long to wait for a status update before warning the user.
	operatorSilenceTimeout = 15 * time.Second
	// logDrainTimeout is how long to keep reading a deleted pod's log before moving on.
	logDrainTimeout = 30 * time.Second
)

// follower takes a resource through its attempts, printing progress and each attempt's log in turn.
type follower struct {
	cluster  *cluster
	progress *progress
	out      io.Writer
	options  logOptions
	// logsOptional makes an unreadable log a warning instead of an error.
	logsOptional bool

	resource resource
	// sawCurrent becomes true once status reflects the latest edit or rerun request.
	sawCurrent bool
	// superseded is the driver pod that the edit or rerun replaces. Its log is skipped.
	superseded types.UID
	pod        *corev1.Pod
	logsDenied bool

	// streamed is the pod whose log is, or was last, being printed. streaming is nil between logs.
	streamed      types.UID
	streaming     chan error
	cancelStream  context.CancelFunc
	drainDeadline <-chan time.Time
}

// follow returns the latest version of the resource once it finishes or, without --follow, once one log is printed.
func (f *follower) follow(ctx context.Context, r resource) (resource, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer f.stop(cancel)
	f.resource = r
	versions, podVersions := toChannel(ctx, f.cluster.watchResource(ctx, r)), toChannel(ctx, f.cluster.watchLeadPod(ctx, r))
	silence := time.After(operatorSilenceTimeout)
	for {
		var err error
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-silence:
			if !f.sawCurrent {
				f.progress.warn(notReconciledYet)
				// Without --follow, print the existing log even if its pod is about to be replaced.
				f.sawCurrent = !f.options.follow
			}
		case seen := <-versions:
			if err = seen.err; err == nil {
				f.observe(seen.resource)
			}
			if err == nil && f.noMoreLogs() {
				// Stop watching the resource and finish the log. Its TTL may delete the resource at any moment now.
				versions = nil
				err = f.findLastPod(ctx)
			}
		case seen := <-podVersions:
			err = f.warnIfOptional(seen.err)
			f.observePod(seen.pod, versions == nil)
		case <-f.drainDeadline:
			f.cancelStream()
		case err = <-f.streaming:
			f.cancelStream()
			f.streaming, f.drainDeadline = nil, nil
			if errors.Is(err, context.Canceled) && ctx.Err() == nil {
				err = nil
			}
			if err = f.warnIfOptional(err); !f.options.follow {
				return f.resource, err
			}
		}
		if err != nil {
			return f.resource, err
		}
		if f.startLog(ctx); versions == nil && f.streaming == nil {
			f.progress.show(f.resource)
			return f.resource, nil
		}
	}
}

func (f *follower) stop(cancel context.CancelFunc) {
	cancel()
	if f.streaming != nil {
		<-f.streaming
	}
}

func (f *follower) observe(r resource) {
	if app, isApp := r.Object.(*v1beta2.SparkApplication); isApp && app.ShowsWorkersStatus() {
		return
	}
	if f.resource = r; !f.sawCurrent && r.current() {
		f.sawCurrent = true
		if app, isApp := r.Object.(*v1beta2.SparkApplication); isApp && isBetweenAttempts(app.Status.AppState.State) {
			f.superseded = app.Status.DriverUID
		}
	}
	// Print the final state only after the log.
	if f.sawCurrent && !f.noMoreLogs() && (f.options.follow || r.Phase != stoker.PhaseRunning) {
		f.progress.show(r)
	}
}

func isBetweenAttempts(state v1beta2.ApplicationStateType) bool {
	return state == v1beta2.StateNew || state == v1beta2.StateInvalidating || state == v1beta2.StatePendingRerun ||
		state == v1beta2.StateResuming
}

// noMoreLogs reports whether no further pod will start whose log should be printed.
func (f *follower) noMoreLogs() bool {
	return f.resource.current() && (f.resource.finished() || !f.options.follow && f.resource.held() && f.resource.suspend)
}

func (f *follower) observePod(pod *corev1.Pod, settled bool) {
	if f.streaming != nil && f.drainDeadline == nil && (pod == nil || pod.UID != f.streamed) && f.pod != nil && f.pod.UID == f.streamed {
		f.drainDeadline = time.After(logDrainTimeout)
	}
	if !settled {
		f.pod = pod
	}
}

// findLastPod lists pods directly, because the pod watch may lag behind the resource's.
func (f *follower) findLastPod(ctx context.Context) error {
	var list corev1.PodList
	if err := f.cluster.List(ctx, &list, client.InNamespace(f.cluster.namespace), leadPodOf(f.resource)); err != nil {
		return f.warnIfOptional(err)
	}
	for i := range list.Items {
		f.pod = &list.Items[i]
	}
	return nil
}

func (f *follower) startLog(ctx context.Context) {
	pod := f.pod
	if !f.sawCurrent || f.logsDenied || f.streaming != nil || pod == nil || !f.resource.owns(pod) || !hasLog(pod) ||
		pod.UID == f.streamed || pod.UID == f.superseded {
		return
	}
	options, done := f.options, make(chan error, 1)
	if f.streamed != "" {
		options.tail = -1
	}
	ctx, f.cancelStream = context.WithCancel(ctx)
	f.streamed, f.streaming = pod.UID, done
	go func() { done <- f.cluster.streamLog(ctx, pod, options, f.out, f.progress.warn) }()
}

// warnIfOptional turns an error from reading a log into a warning if logs are optional.
func (f *follower) warnIfOptional(err error) error {
	switch {
	case err == nil, errors.Is(err, errOutput):
		return err
	case denied(err) && !f.logsOptional:
		return fmt.Errorf("%w\nReading logs takes get, list and watch on pods, and get on pods/log", err)
	case !f.logsOptional:
		return err
	}
	if !f.logsDenied {
		f.progress.warn(fmt.Sprintf("The log is not shown: %v", err))
	}
	f.logsDenied = f.logsDenied || denied(err)
	return nil
}
