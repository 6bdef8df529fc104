package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
)

const (
	// Timeout bounds every wait. It is far below any resync, so a missed wake-up fails a spec.
	Timeout = 30 * time.Second
	// Quiet is how long Consistently watches that nothing happens.
	Quiet = time.Second

	pollInterval = 100 * time.Millisecond
)

// Scheme holds the types that specs can use. Add others from an init function.
var Scheme = runtime.NewScheme()

func init() {
	builder := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, kueue.AddToScheme, v1beta2.AddToScheme, gatewayv1.Install)
	utilruntime.Must(builder.AddToScheme(Scheme))
}

// Cluster is a control plane with Stoker's CRDs, on which specs make their Envs.
type Cluster struct {
	// Plane starts and stops Kueue. It is nil for the shared cluster, which specs must not change.
	Plane *controlplane.Plane
	// Config and Client are an administrator's. The client has no cache.
	Config *rest.Config
	Client client.WithWatch

	access
	ownerKinds []schema.GroupVersionKind
	bindRole   sync.Once
}

// access is what a parallel process needs to join a cluster.
type access struct {
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// HasControllerManager is false where the control plane's assets lack that program.
	HasControllerManager bool
}

var shared *Cluster

// Shared returns the cluster that all specs share, and that none may change.
func Shared() *Cluster { return shared }

// RunSuite runs the package's specs, on one control plane that all parallel processes share.
func RunSuite(t *testing.T, name string) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(Timeout)
	SetDefaultEventuallyPollingInterval(pollInterval)
	SetDefaultConsistentlyDuration(Quiet)
	SetDefaultConsistentlyPollingInterval(2 * pollInterval)
	ctrllog.SetLogger(logr.Discard())

	SynchronizedBeforeSuite(func() []byte {
		plane := startPlane(controlplane.Options{
			Controllers: []string{controlplane.GarbageCollector, controlplane.StatefulSet, controlplane.ResourceQuota},
		})
		encoded, err := json.Marshal(access{plane.Kubeconfig, plane.HasControllerManager()})
		Expect(err).NotTo(HaveOccurred())
		return encoded
	}, func(encoded []byte) {
		var a access
		Expect(json.Unmarshal(encoded, &a)).To(Succeed())
		shared = join(a)
	})
	RunSpecs(t, name)
}

// PrivateCluster starts a control plane that lasts as long as the calling spec or, from BeforeAll,
// its container. That costs about ten seconds, so let specs share one in an Ordered container.
func PrivateCluster(opts controlplane.Options) *Cluster {
	GinkgoHelper()
	plane := startPlane(opts)
	c := join(access{plane.Kubeconfig, plane.HasControllerManager()})
	c.Plane = plane
	return c
}

func startPlane(opts controlplane.Options) *controlplane.Plane {
	GinkgoHelper()
	opts.CRDs = append(opts.CRDs, controlplane.RepoPath("config", "crd"))
	plane, err := controlplane.Start(context.Background(), opts)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	return plane
}

func join(a access) *Cluster {
	GinkgoHelper()
	config, err := clientcmd.BuildConfigFromFlags("", a.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	c := &Cluster{access: a, Config: config}
	c.Client, err = client.NewWithWatch(config, client.Options{Scheme: Scheme})
	Expect(err).NotTo(HaveOccurred())

	var crds apiextensionsv1.CustomResourceDefinitionList
	Expect(c.Client.List(context.Background(), &crds)).To(Succeed())
	for _, crd := range crds.Items {
		if crd.Spec.Group != kueue.SchemeGroupVersion.Group && crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
			c.ownerKinds = append(c.ownerKinds,
				schema.GroupVersionKind{Group: crd.Spec.Group, Version: crd.Status.StoredVersions[0], Kind: crd.Spec.Names.Kind})
		}
	}
	return c
}

var operatorBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("STOKER_BINARY"); path != "" {
		return path, nil
	}
	path := controlplane.RepoPath("bin", "stoker")
	build := exec.Command("go", "build", "-o", path, "./cmd/stoker")
	build.Dir = controlplane.RepoPath()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building cmd/stoker: %w\n%s", err, out)
	}
	return path, nil
})
