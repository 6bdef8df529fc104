// Package apischeme registers the API types that the operator and the plugin use.
package apischeme

import (
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/spark/podgroup"
)

// New returns a scheme with every type that Stoker reads or writes.
func New() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme, kueueapi.AddToScheme, podgroup.AddToScheme, gatewayv1.Install,
		v1beta2.AddToScheme, v1alpha1.AddToScheme, apachev1.AddToScheme, policyv1alpha1.AddToScheme,
	)
	return scheme, builder.AddToScheme(scheme)
}
