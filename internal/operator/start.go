package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// cachesSynced is started by the manager once every cache has synced, Kueue's included.
type cachesSynced chan struct{}

// NeedLeaderElection is false, since a standby is ready too.
func (cachesSynced) NeedLeaderElection() bool { return false }

func (s cachesSynced) Start(context.Context) error {
	close(s)
	return nil
}

func (s cachesSynced) check(*http.Request) error {
	select {
	case <-s:
		return nil
	default:
		return errors.New("the caches have not synced")
	}
}

// start runs the manager. That waits for its caches without a limit, even once its context has ended, so
// until they have synced it is abandoned and not stopped. It holds no lease by then.
func start(ctx context.Context, mgr manager.Manager, syncTimeout time.Duration) error {
	synced := make(cachesSynced)
	if err := errors.Join(
		mgr.Add(synced), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", synced.check),
	); err != nil {
		return err
	}
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	select {
	case <-synced:
		return <-stopped
	case err := <-stopped:
		return err
	case <-time.After(syncTimeout):
		return fmt.Errorf("the caches did not sync within --cache-sync-timeout (%s); the log names what could not be listed", syncTimeout)
	case <-ctx.Done():
		if synced.check(nil) == nil {
			return <-stopped
		}
		return nil
	}
}
