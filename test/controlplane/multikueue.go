package controlplane

import (
	"os"

	kueueconfig "sigs.k8s.io/kueue/apis/config/v1beta2"
	"sigs.k8s.io/yaml"
)

// MultiKueueManager returns the settings that the guide gives a manager's Kueue.
func MultiKueueManager() (KueueOption, error) {
	content, err := os.ReadFile(RepoPath("examples", "multikueue", "kueue-config.yaml"))
	if err != nil {
		return nil, err
	}
	var guide kueueconfig.Configuration
	err = yaml.UnmarshalStrict(content, &guide)
	return func(c *kueueconfig.Configuration) {
		c.Integrations, c.MultiKueue = guide.Integrations, guide.MultiKueue.DeepCopy()
	}, err
}
