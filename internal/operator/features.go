package operator

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// lacksPodResize reports whether the API server has no resize subresource for pods, as by default before Kubernetes 1.33.
func lacksPodResize(mgr manager.Manager) (bool, error) {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return false, err
	}
	core, err := client.ServerResourcesForGroupVersion(corev1.SchemeGroupVersion.String())
	if err != nil {
		return false, fmt.Errorf("asking whether pods can be resized: %w", err)
	}
	return !slices.ContainsFunc(core.APIResources, func(resource metav1.APIResource) bool { return resource.Name == "pods/resize" }), nil
}
