package harness

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/test/model"
)

// Driver plays Spark in one driver pod, by the rules of model.Driver.
type Driver struct {
	*model.Driver
	env    *Env
	lastID int
}

// Driver starts playing Spark in a pod that exists.
func (e *Env) Driver(podName string) *Driver {
	GinkgoHelper()
	pod := e.Pod(podName)
	Expect(pod).NotTo(BeNil(), "there is no pod %s", podName)
	driver, err := model.NewDriver(pod, func(name string) map[string]string {
		var configMap corev1.ConfigMap
		e.Get(name, &configMap)
		return configMap.Data
	})
	Expect(err).NotTo(HaveOccurred())
	return &Driver{Driver: driver, env: e}
}

// AddExecutors creates the next n executors and returns their names. An edit changes each pod
// first, as a resource profile in application code can.
func (d *Driver) AddExecutors(n int, edits ...func(*corev1.Pod)) []string {
	GinkgoHelper()
	var names []string
	for range n {
		pod := d.NextExecutor()
		for _, edit := range edits {
			edit(pod)
		}
		// Kueue's webhook refuses a pod until its cache has the owner. Spark tries again too.
		Eventually(func() error { return d.env.Client.Create(d.env.Ctx, pod) }).Should(Succeed())
		names = append(names, pod.Name)
	}
	return names
}

// NextExecutor builds the pod of the next executor without creating it.
func (d *Driver) NextExecutor() *corev1.Pod {
	GinkgoHelper()
	d.lastID++
	pod, err := d.Executor(d.lastID)
	Expect(err).NotTo(HaveOccurred())
	return pod
}
