package kueue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	jobconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/crds"
	"github.com/stoker-operator/stoker/internal/owner"
)

// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=workloads,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=workloads/status,verbs=patch
// +kubebuilder:rbac:groups=kueue.x-k8s.io,resources=localqueues;clusterqueues;resourceflavors;workloadpriorityclasses,verbs=list;watch
// +kubebuilder:rbac:groups=scheduling.k8s.io,resources=priorityclasses,verbs=list;watch

var workloadKind = kueueapi.SchemeGroupVersion.WithKind("Workload")

// Options are the operator's settings for queueing.
type Options struct {
	// RequireQueue holds resources that have no queue label.
	RequireQueue bool
	// BurstPriority is the priority of every burst Workload.
	BurstPriority int32
	// MaxPendingBursts bounds the burst Workloads of one resource and one size that wait at a time.
	MaxPendingBursts int
	// SkipExecutorDryRun is for clusters whose policies let only a driver create executors.
	SkipExecutorDryRun bool
}

// View reads Kueue's objects from caches.
type View struct {
	// Own has Stoker's Workloads, indexed by owner.Index, and Kueue's queues, flavors and priority classes.
	Own client.Reader
	// Foreign has the metadata of the Workloads that Kueue's own integrations made, indexed by owner.Index.
	Foreign client.Reader

	// unserved are those of supportingKinds whose CRD is missing.
	unserved []string
	// verdicts is nil in a view that no informer feeds.
	verdicts *verdicts
}

// Link is the operator's connection to Kueue's API.
type Link struct {
	Options
	view   atomic.Pointer[View]
	recent recentDryRuns

	mu          sync.Mutex
	caches      *caches
	unserved    []string
	subscribers []subscriber
}

// supportingKinds are those that Stoker reads besides Workloads. Without one nothing new is queued, but what runs is still looked after.
var supportingKinds = []string{"LocalQueue", "ClusterQueue", "ResourceFlavor", "WorkloadPriorityClass"}

// subscriber waits for the caches, and for one kind to be served.
type subscriber struct {
	kind  string
	watch func(*caches) error
}

type caches struct{ own, foreign cache.Cache }

// NewLink returns a link that reads from the given view. With none, Kueue counts as not installed.
func NewLink(options Options, view *View) *Link {
	link := &Link{Options: options, recent: newRecentDryRuns()}
	link.view.Store(view)
	return link
}

// Connect returns a link that starts its caches as soon as the CRD of Workloads is there.
func Connect(ctx context.Context, mgr manager.Manager, options Options, base cache.Options) (*Link, error) {
	link := NewLink(options, nil)
	link.unserved = slices.Clone(supportingKinds)
	for _, kind := range supportingKinds {
		if err := crds.WhenServed(mgr, func() error { return link.noteServed(kind) }, kueueapi.SchemeGroupVersion.WithKind(kind)); err != nil {
			return nil, err
		}
	}
	return link, crds.WhenServed(mgr, func() error { return link.start(ctx, mgr, base) }, workloadKind)
}

func (l *Link) noteServed(kind string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unserved = slices.DeleteFunc(slices.Clone(l.unserved), func(other string) bool { return other == kind })
	if view := l.view.Load(); view != nil {
		l.view.Store(&View{Own: view.Own, Foreign: view.Foreign, unserved: l.unserved, verdicts: view.verdicts})
	}
	return l.callSubscribers()
}

func (l *Link) start(ctx context.Context, mgr manager.Manager, base cache.Options) error {
	own, err := workloadCache(ctx, mgr, base, stoker.OwnerKindLabel, &kueueapi.Workload{}, owner.IndexValues)
	if err != nil {
		return err
	}
	if err := own.IndexField(ctx, &kueueapi.Workload{}, equivalenceIndex, equivalenceIndexValues); err != nil {
		return fmt.Errorf("indexing waiting Workloads: %w", err)
	}
	foreign, err := workloadCache(ctx, mgr, base, jobconstants.JobUIDLabel+",!"+stoker.OwnerKindLabel, workloadMetadata(), ForeignIndexValues)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.caches = &caches{own: own, foreign: foreign}
	l.view.Store(&View{Own: own, Foreign: foreign, unserved: l.unserved, verdicts: newVerdicts()})
	return l.callSubscribers()
}

// subscribe calls watch once the caches exist and the kind is served.
func (l *Link) subscribe(kind string, watch func(*caches) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.subscribers = append(l.subscribers, subscriber{kind: kind, watch: watch})
	return l.callSubscribers()
}

// callSubscribers calls those whose wait is over. The caller holds the lock.
func (l *Link) callSubscribers() error {
	var errs []error
	l.subscribers = slices.DeleteFunc(l.subscribers, func(s subscriber) bool {
		due := l.caches != nil && !slices.Contains(l.unserved, s.kind)
		if due {
			errs = append(errs, s.watch(l.caches))
		}
		return due
	})
	return errors.Join(errs...)
}

// workloadCache makes a cache apart from the manager's, which could not be set up for a kind that is not served yet.
func workloadCache(ctx context.Context, mgr manager.Manager, options cache.Options, selector string, workload client.Object, index client.IndexerFunc) (cache.Cache, error) {
	selected, err := labels.Parse(selector)
	if err != nil {
		return nil, fmt.Errorf("parsing the Workload selector: %w", err)
	}
	options.Scheme, options.Mapper, options.HTTPClient = mgr.GetScheme(), mgr.GetRESTMapper(), mgr.GetHTTPClient()
	options.ByObject = map[client.Object]cache.ByObject{workload: {Label: selected}}
	if _, whole := workload.(*kueueapi.Workload); whole {
		options.ByObject[workload] = cache.ByObject{Label: selected, Transform: sharePodSets()}
	}
	made, err := cache.New(mgr.GetConfig(), options)
	if err != nil {
		return nil, fmt.Errorf("making the Workload cache: %w", err)
	}
	if err := made.IndexField(ctx, workload, owner.Index, index); err != nil {
		return nil, fmt.Errorf("indexing Workloads: %w", err)
	}
	return made, mgr.Add(managedCache{made})
}

// managedCache has the manager start a cache with its own: on standbys too, and before any controller.
type managedCache struct{ cache.Cache }

func (m managedCache) GetCache() cache.Cache { return m.Cache }

func workloadMetadata() *metav1.PartialObjectMetadata {
	metadata := &metav1.PartialObjectMetadata{}
	metadata.SetGroupVersionKind(workloadKind)
	return metadata
}

// ForeignIndexValues computes owner.Index for Workloads that lack Stoker's labels.
func ForeignIndexValues(workload client.Object) []string {
	if controller := metav1.GetControllerOfNoCopy(workload); controller != nil {
		return []string{controller.Kind + "/" + controller.Name}
	}
	return nil
}
