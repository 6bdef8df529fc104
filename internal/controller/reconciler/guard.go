package reconciler

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/internal/children"
)

var errStaleStatus = errors.New("the cached resource is outdated")

// confirmCurrent makes sure that the cached status is the latest. The optimistic lock protects only the
// status write itself: a reconcile over an old status could still restart a finished job, or stop a new one.
// Only the leader writes status, so a live read is needed only before its own first write, and after a doubtful one.
func (r *Reconciler[T]) confirmCurrent(ctx context.Context, cached T, status *Status) error {
	if status.version != "" {
		return nil
	}
	live := children.Metadata(r.kind.GVK)
	if err := r.env.APIReader.Get(ctx, client.ObjectKeyFromObject(cached), live); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the %s: %w", r.kind.GVK.Kind, err)
	}
	if live.ResourceVersion != cached.GetResourceVersion() {
		return errStaleStatus
	}
	status.version = live.ResourceVersion
	return nil
}

// guardedClient runs a check before each kind of write that a reconcile makes.
type guardedClient struct {
	client.Client
	check func(context.Context) error
}

func (g *guardedClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	if err := g.check(ctx); err != nil {
		return err
	}
	return g.Client.Create(ctx, object, options...)
}

func (g *guardedClient) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if err := g.check(ctx); err != nil {
		return err
	}
	return g.Client.Patch(ctx, object, patch, options...)
}

func (g *guardedClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	if err := g.check(ctx); err != nil {
		return err
	}
	return g.Client.Delete(ctx, object, options...)
}

func (g *guardedClient) Status() client.SubResourceWriter {
	return guardedSubResource{SubResourceWriter: g.Client.Status(), check: g.check}
}

func (g *guardedClient) SubResource(name string) client.SubResourceClient {
	inner := g.Client.SubResource(name)
	return struct {
		client.SubResourceReader
		client.SubResourceWriter
	}{inner, guardedSubResource{SubResourceWriter: inner, check: g.check}}
}

type guardedSubResource struct {
	client.SubResourceWriter
	check func(context.Context) error
}

func (g guardedSubResource) Patch(
	ctx context.Context, object client.Object, patch client.Patch, opts ...client.SubResourcePatchOption,
) error {
	if err := g.check(ctx); err != nil {
		return err
	}
	return g.SubResourceWriter.Patch(ctx, object, patch, opts...)
}
