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
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/crds"
	"github.com/stoker-operator/stoker/internal/dryrun"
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
	// BurstPriority is the top of the ladder: every burst Workload has a lower priority.
	BurstPriority int32
	// MaxPendingBursts bounds the burst Workloads of one resource and one size that wait in a queue that has no room.
	MaxPendingBursts int
	// ParallelWrites is how many requests one reconcile makes at a time for its pods and bursts.
	ParallelWrites int
	// SkipExecutorDryRun is for clusters whose policies let only a driver create executors.
	SkipExecutorDryRun bool
}

// Readers reads Kueue's objects from caches.
type Readers struct {
	// Own has Stoker's Workloads, indexed by children.OwnerIndex, and Kueue's queues, flavors and priority classes.
	Own client.Reader
	// Foreign has the metadata of the Workloads that Kueue's own integrations made, indexed by children.OwnerIndex.
	Foreign client.Reader

	// unserved are those of supportingKinds whose CRD is missing.
	unserved []string
	// verdicts is nil where no informer feeds the readers.
	verdicts *verdicts
}

// Client is the operator's connection to Kueue's API.
type Client struct {
	Options
	readers atomic.Pointer[Readers]
	recent  recentDryRuns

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

// NewClient returns a client that reads from the given readers. With none, Kueue counts as not installed.
func NewClient(options Options, readers *Readers) *Client {
	k := &Client{Options: options, recent: recentDryRuns{dryrun.NewRecent[*podSize](), dryrun.NewRecent[struct{}]()}}
	k.readers.Store(readers)
	return k
}

// Connect returns a client that starts its caches as soon as the CRD of Workloads is there.
func Connect(ctx context.Context, mgr manager.Manager, options Options, base cache.Options) (*Client, error) {
	k := NewClient(options, nil)
	k.unserved = slices.Clone(supportingKinds)
	for _, kind := range supportingKinds {
		if err := crds.WhenServed(mgr, func() error { return k.noteServed(kind) }, kueueapi.SchemeGroupVersion.WithKind(kind)); err != nil {
			return nil, err
		}
	}
	return k, crds.WhenServed(mgr, func() error { return k.start(ctx, mgr, base) }, workloadKind)
}

func (k *Client) noteServed(kind string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unserved = slices.DeleteFunc(slices.Clone(k.unserved), func(other string) bool { return other == kind })
	if readers := k.readers.Load(); readers != nil {
		k.readers.Store(&Readers{Own: readers.Own, Foreign: readers.Foreign, unserved: k.unserved, verdicts: readers.verdicts})
	}
	return k.callSubscribers()
}

func (k *Client) start(ctx context.Context, mgr manager.Manager, base cache.Options) error {
	own, err := workloadCache(ctx, mgr, base, stoker.OwnerKindLabel, &kueueapi.Workload{}, children.OwnerIndexValues)
	if err != nil {
		return err
	}
	if err := own.IndexField(ctx, &kueueapi.Workload{}, equivalenceIndex, equivalenceIndexValues); err != nil {
		return fmt.Errorf("indexing waiting Workloads: %w", err)
	}
	foreign, err := workloadCache(ctx, mgr, base, jobconstants.JobUIDLabel+",!"+stoker.OwnerKindLabel, children.Metadata(workloadKind),
		ForeignIndexValues)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.caches = &caches{own: own, foreign: foreign}
	k.readers.Store(&Readers{Own: own, Foreign: foreign, unserved: k.unserved, verdicts: newVerdicts()})
	return k.callSubscribers()
}

// WhenCached calls use with the cache of Stoker's Workloads and of Kueue's other objects, once that can hold the kind.
func (k *Client) WhenCached(kind string, use func(cache.Cache) error) error {
	return k.subscribe(kind, func(from *caches) error { return use(from.own) })
}

// subscribe calls watch once the caches exist and the kind is served.
func (k *Client) subscribe(kind string, watch func(*caches) error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.subscribers = append(k.subscribers, subscriber{kind: kind, watch: watch})
	return k.callSubscribers()
}

// callSubscribers calls those whose wait is over. The caller holds the lock.
func (k *Client) callSubscribers() error {
	var errs []error
	k.subscribers = slices.DeleteFunc(k.subscribers, func(s subscriber) bool {
		due := k.caches != nil && !slices.Contains(k.unserved, s.kind)
		if due {
			errs = append(errs, s.watch(k.caches))
		}
		return due
	})
	return errors.Join(errs...)
}

// workloadCache makes a cache apart from the manager's, which could not be set up for a kind that is not served yet.
func workloadCache(
	ctx context.Context, mgr manager.Manager, options cache.Options, selector string, workload client.Object, index client.IndexerFunc,
) (cache.Cache, error) {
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
	if err := made.IndexField(ctx, workload, children.OwnerIndex, index); err != nil {
		return nil, fmt.Errorf("indexing Workloads: %w", err)
	}
	return made, mgr.Add(managedCache{made})
}

// managedCache has the manager start a cache with its own: on standbys too, and before any controller.
type managedCache struct{ cache.Cache }

func (m managedCache) GetCache() cache.Cache { return m.Cache }

// ForeignIndexValues computes children.OwnerIndex for Workloads that lack Stoker's labels.
func ForeignIndexValues(workload client.Object) []string {
	if controller := metav1.GetControllerOfNoCopy(workload); controller != nil {
		return []string{controller.Kind + "/" + controller.Name}
	}
	return nil
}
