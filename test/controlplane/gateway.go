package controlplane

import "sigs.k8s.io/controller-runtime/pkg/envtest"

// InstallGatewayAPI installs the Gateway API's standard CRDs. No gateway runs.
func (p *Plane) InstallGatewayAPI() error {
	dir, err := Tool("gateway-crds")
	if err == nil {
		_, err = envtest.InstallCRDs(p.Config, envtest.CRDInstallOptions{Paths: []string{dir}, MaxTime: startTimeout})
	}
	return err
}
