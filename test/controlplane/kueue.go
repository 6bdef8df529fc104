package controlplane

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	kueueconfig "sigs.k8s.io/kueue/apis/config/v1beta2"
	"sigs.k8s.io/yaml"
)

const kueueNamespace = "kueue-system"

// KueueOption changes Kueue's shipped configuration, which has the pod integration on, and here also the defaults of Kueue 0.19.
type KueueOption func(*kueueconfig.Configuration)

// WaitForPodsReady makes Kueue evict Workloads whose pods are not ready in time.
func WaitForPodsReady(settings kueueconfig.WaitForPodsReady) KueueOption {
	return func(c *kueueconfig.Configuration) { c.WaitForPodsReady = &settings }
}

// FeatureGate sets one of Kueue's feature gates.
func FeatureGate(name string, enabled bool) KueueOption {
	return func(c *kueueconfig.Configuration) { c.FeatureGates[name] = enabled }
}

// Integrations turns on built-in integrations beyond the shipped ones.
func Integrations(frameworks ...string) KueueOption {
	return func(c *kueueconfig.Configuration) {
		c.Integrations.Frameworks = append(c.Integrations.Frameworks, frameworks...)
	}
}

// ExternalFrameworks names kinds, as Kind.version.group, whose Workloads another controller owns.
func ExternalFrameworks(kinds ...string) KueueOption {
	return func(c *kueueconfig.Configuration) { c.Integrations.ExternalFrameworks = kinds }
}

// StartKueue installs Kueue's CRDs and webhooks unless they are there, and runs its controller. If
// that already runs, it is restarted. The options apply to the shipped configuration each time.
func (p *Plane) StartKueue(ctx context.Context, options ...KueueOption) error {
	p.StopKueue()
	binary, err := Tool("kueue")
	if err != nil {
		return err
	}
	source, err := Tool("kueue-source")
	if err != nil {
		return err
	}
	manifests := filepath.Join(source, "config", "components")
	if p.kueueWebhook == nil {
		if p.kueueWebhook, err = p.installKueue(ctx, manifests); err != nil {
			return fmt.Errorf("installing Kueue: %w", err)
		}
	}
	port, err := FreePort()
	if err != nil {
		return err
	}
	health := fmt.Sprintf("127.0.0.1:%d", port)
	config, err := p.writeKueueConfig(manifests, health, options)
	if err != nil {
		return fmt.Errorf("configuring Kueue: %w", err)
	}
	p.kueue, err = StartProcess(p.KueueLog(), []string{"KUBECONFIG=" + p.Kubeconfig}, binary, "--config="+config)
	if err != nil {
		return err
	}
	if err := waitUntilReady(ctx, p.kueue, "http://"+health+"/readyz"); err != nil {
		return fmt.Errorf("starting Kueue: %w\n%s", err, tail(p.KueueLog()))
	}
	return nil
}

// StopKueue ends Kueue's controller. Its webhooks stay registered and fail closed, as in an outage.
func (p *Plane) StopKueue() {
	if p.kueue != nil {
		p.kueue.Kill()
	}
}

// KueueLog is the path of Kueue's log.
func (p *Plane) KueueLog() string { return filepath.Join(p.Dir, "kueue.log") }

func (p *Plane) writeKueueConfig(manifests, health string, options []KueueOption) (string, error) {
	shipped, err := os.ReadFile(filepath.Join(manifests, "manager", "controller_manager_config.yaml"))
	if err != nil {
		return "", err
	}
	var c kueueconfig.Configuration
	if err := yaml.UnmarshalStrict(shipped, &c); err != nil {
		return "", err
	}
	c.Namespace = new(kueueNamespace)
	c.Health.HealthProbeBindAddress = health
	c.Metrics.BindAddress = "0"
	c.Webhook = kueueconfig.ControllerWebhook{Host: "127.0.0.1", Port: &p.kueueWebhook.port, CertDir: p.kueueWebhook.certDir}
	c.LeaderElection.LeaderElect = new(false)
	c.ClientConnection = &kueueconfig.ClientConnection{QPS: new(float32(1000)), Burst: new(int32(2000))}
	// The visibility API is served through a Service, which nothing here can route to.
	c.FeatureGates = map[string]bool{"VisibilityOnDemand": false}
	useNewerDefaults(&c)
	for _, option := range options {
		option(&c)
	}
	content, err := yaml.Marshal(c)
	if err != nil {
		return "", err
	}
	path := filepath.Join(p.Dir, "kueue.yaml")
	return path, os.WriteFile(path, content, 0o600)
}

// useNewerDefaults turns on what Kueue 0.18 and 0.19 have on by default and the pinned release has off.
func useNewerDefaults(c *kueueconfig.Configuration) {
	c.FeatureGates["FinishOrphanedWorkloads"] = true
	c.FeatureGates["SchedulingEquivalenceHashing"] = true
	timeout := metav1.Duration{Duration: 30 * time.Minute}
	c.WaitForPodsReady = &kueueconfig.WaitForPodsReady{Timeout: timeout, RecoveryTimeout: &timeout, BlockAdmission: new(false)}
}

func waitUntilReady(ctx context.Context, process *Process, url string) error {
	probe := &http.Client{Timeout: time.Second}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(context.Context) (bool, error) {
		if process.Exited() {
			return false, fmt.Errorf("it exited: %w", process.Wait())
		}
		response, err := probe.Get(url)
		if err == nil {
			defer response.Body.Close()
		}
		return err == nil && response.StatusCode == http.StatusOK, nil
	})
}
