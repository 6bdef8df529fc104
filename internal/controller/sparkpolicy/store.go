// Package sparkpolicy caches the SparkPolicies for the other controllers, and says in each one's status whether it is valid.
package sparkpolicy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/crds"
	"github.com/stoker-operator/stoker/internal/policy"
	"github.com/stoker-operator/stoker/internal/scope"
	"github.com/stoker-operator/stoker/internal/spark"
)

// +kubebuilder:rbac:groups=stoker-operator.github.io,resources=sparkpolicies,verbs=list;watch

const (
	// syncPatience is how long after its start a read waits for the cache, and namespacePatience how long for a new namespace.
	syncPatience      = 20 * time.Second
	namespacePatience = 2 * time.Second
	pollInterval      = 20 * time.Millisecond
	maxVerdicts       = 4096
)

// Store has a cache apart from the manager's. Without the rights to fill it, new attempts wait, but running ones are still looked after.
type Store struct {
	// watched is nil until the CRD is installed. There is no policy before that.
	watched  atomic.Pointer[watched]
	verdicts *lru.Cache

	mu          sync.Mutex
	subscribers []func(namespace string)
}

type watched struct {
	cache.Cache
	policies, namespaces cache.Informer
	patientUntil         time.Time
}

// NeedLeaderElection is false, so that a standby fills the cache too.
func (w *watched) NeedLeaderElection() bool { return false }

// Setup returns a store that starts its cache, and the controller, once the CRD is installed.
func Setup(ctx context.Context, mgr manager.Manager) (*Store, error) {
	s := &Store{verdicts: lru.New(maxVerdicts)}
	return s, crds.WhenServed(mgr, func() error { return s.start(ctx, mgr) }, policyv1alpha1.SparkPolicyKind)
}

func (s *Store) start(ctx context.Context, mgr manager.Manager) (err error) {
	w := &watched{patientUntil: time.Now().Add(syncPatience)}
	if w.Cache, err = cache.New(mgr.GetConfig(), cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
		DefaultTransform: cache.TransformStripManagedFields(), SyncPeriod: new(time.Duration(0)),
	}); err != nil {
		return fmt.Errorf("making the cache of SparkPolicies: %w", err)
	}
	if w.policies, err = w.GetInformer(ctx, &policyv1alpha1.SparkPolicy{}); err != nil {
		return fmt.Errorf("watching SparkPolicies: %w", err)
	}
	if w.namespaces, err = w.GetInformer(ctx, scope.Namespace()); err != nil {
		return fmt.Errorf("watching namespaces: %w", err)
	}
	if err := errors.Join(s.announceChanges(w), setupStatus(mgr, s, w), mgr.Add(w)); err != nil {
		return err
	}
	s.watched.Store(w)
	// Wake the resources that gave up waiting for either informer.
	for _, informer := range []cache.Informer{w.policies, w.namespaces} {
		go func() {
			if toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) && time.Now().After(w.patientUntil) {
				s.announce("")
			}
		}()
	}
	return nil
}

// For implements reconciler.Policies.
func (s *Store) For(ctx context.Context, namespace string) (policy.Set, *policy.Problem) {
	w := s.watched.Load()
	if w == nil {
		return nil, nil
	}
	var all policyv1alpha1.SparkPolicyList
	if !await(ctx, w.patientUntil, w.policies.HasSynced) || w.List(ctx, &all, client.UnsafeDisableDeepCopy) != nil {
		return nil, unreadable("SparkPolicies")
	}
	if len(all.Items) == 0 {
		return nil, nil
	}
	labelled := scope.Namespace()
	known := func() bool { return w.Get(ctx, client.ObjectKey{Name: namespace}, labelled) == nil }
	if !await(ctx, w.patientUntil, w.namespaces.HasSynced) || !await(ctx, time.Now().Add(namespacePatience), known) {
		return nil, unreadable("namespaces")
	}
	return policy.Select(all.Items, labelled.Labels, s.validate)
}

func await(ctx context.Context, until time.Time, holds func() bool) bool {
	return holds() || wait.PollUntilContextTimeout(ctx, pollInterval, time.Until(until), false,
		func(context.Context) (bool, error) { return holds(), nil }) == nil
}

func unreadable(what string) *policy.Problem {
	return &policy.Problem{Reason: stoker.ReasonPoliciesUnreadable, Message: fmt.Sprintf(
		"The operator cannot list %s, so it cannot tell which policies apply, and starts nothing. Its log says why.", what)}
}

// validate remembers its verdicts, since each takes a plan.
func (s *Store) validate(checked *policyv1alpha1.SparkPolicy) field.ErrorList {
	key := fmt.Sprint(checked.UID, "/", checked.Generation)
	if verdict, known := s.verdicts.Get(key); known {
		return verdict.(field.ErrorList)
	}
	errs := spark.ValidatePolicy(checked)
	s.verdicts.Add(key, errs)
	return errs
}

// Subscribe implements reconciler.Policies.
func (s *Store) Subscribe(changed func(namespace string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers = append(s.subscribers, changed)
}

func (s *Store) announce(namespace string) {
	s.mu.Lock()
	subscribers := slices.Clone(s.subscribers)
	s.mu.Unlock()
	for _, changed := range subscribers {
		changed(namespace)
	}
}
