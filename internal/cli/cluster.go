package cli

import (
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/internal/apischeme"
	"github.com/stoker-operator/stoker/internal/version"
)

// kubeconfig holds kubectl's standard flags.
type kubeconfig struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	// master is spark-submit's address of the API server. Unlike --server, it keeps the credentials of a pod's service account.
	master string
}

func bindKubeconfig(root *cobra.Command) *kubeconfig {
	config, flags := &kubeconfig{rules: clientcmd.NewDefaultClientConfigLoadingRules()}, root.PersistentFlags()
	flags.StringVar(&config.rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&config.overrides, flags, names)
	completeFlag(root, clientcmd.FlagNamespace, config.completeNamespaces)
	completeFlag(root, clientcmd.FlagContext, config.completeContexts)
	return config
}

// cluster is a connection, and the namespace that the user works in.
type cluster struct {
	client.WithWatch
	pods      corev1client.PodsGetter
	namespace string
	// namespaceGiven is true if the namespace came from -n, not from the kubeconfig context.
	namespaceGiven bool

	warn           func(string)
	warnedOfOutage atomic.Bool
}

func (k *kubeconfig) connect(cmd *cobra.Command) (*cluster, error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(k.rules, &k.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG or pass --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if k.master != "" && k.overrides.ClusterInfo.Server == "" {
		if config.Host = k.master; !rest.IsConfigTransportTLS(*config) {
			// As in kubectl, credentials never travel in clear text.
			config = rest.AnonymousClientConfig(config)
		}
	}
	config.UserAgent, config.QPS, config.Burst = "kubectl-stoker/"+version.String(), 50, 300
	config.WarningHandler = rest.NewWarningWriter(cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true})

	c := &cluster{warn: (&progress{to: cmd.ErrOrStderr()}).warn}
	if c.namespace, c.namespaceGiven, err = loader.Namespace(); err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	var scheme *runtime.Scheme
	if scheme, err = apischeme.New(); err != nil {
		return nil, err
	}
	if c.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: scheme}); err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	c.pods, err = corev1client.NewForConfig(config)
	return c, err
}

// explain rewords errors whose original text is misleading.
func explain(err error, kind string) error {
	var unreachable *url.Error
	switch {
	case meta.IsNoMatchError(err):
		return fmt.Errorf("this cluster does not serve the kind %s: its CRD is not installed", kind)
	case errors.As(err, &unreachable):
		return fmt.Errorf("cannot reach the cluster: %w", unreachable)
	default:
		return err
	}
}
