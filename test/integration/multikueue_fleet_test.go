package integration

import (
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconfig "sigs.k8s.io/kueue/apis/config/v1beta2"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

const fleetQueue = "fleet"

// site is one cluster's part of a fleet.
type site struct {
	*harness.Env
	// name is that of the MultiKueueCluster.
	name  string
	queue *harness.Queue
}

// fleet is a namespace on a manager and on its workers, each with an operator and the queue "fleet".
type fleet struct {
	manager site
	workers []site
}

func managerCluster() *harness.Cluster {
	GinkgoHelper()
	guide, err := controlplane.MultiKueueManager()
	Expect(err).NotTo(HaveOccurred())
	impatient := func(c *kueueconfig.Configuration) {
		c.MultiKueue.WorkerLostTimeout = &metav1.Duration{Duration: 2 * time.Second}
		c.MultiKueue.GCInterval = &metav1.Duration{Duration: time.Second}
	}
	return harness.PrivateCluster(controlplane.Options{Kueue: []controlplane.KueueOption{guide, impatient}})
}

// newFleet gives each worker's queue room for one job of 2 CPUs, and the manager's room for two.
func newFleet(manager *harness.Cluster, workers []*harness.Cluster, managerFlags ...string) fleet {
	GinkgoHelper()
	f := fleet{manager: site{Env: manager.Start(managerFlags...)}}
	config := &kueue.MultiKueueConfig{ObjectMeta: metav1.ObjectMeta{Name: f.manager.Unique(fleetQueue)}}
	for i, cluster := range workers {
		worker := site{Env: cluster.NewIn(f.manager.Namespace), name: f.manager.Unique([]string{"east", "west"}[i])}
		worker.queue = worker.CreateQueue(harness.NewQueue(fleetQueue).Quota("3", "1Ti").Preempting())
		worker.Operator.Start()
		f.manager.Add(
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kueue-system", Name: worker.name}, Data: worker.access()},
			&kueue.MultiKueueCluster{ObjectMeta: metav1.ObjectMeta{Name: worker.name}, Spec: kueue.MultiKueueClusterSpec{
				ClusterSource: kueue.ClusterSource{KubeConfig: &kueue.KubeConfig{LocationType: kueue.SecretLocationType,
					Location: worker.name}},
			}})
		f.waitConnected(worker, true)
		f.workers, config.Spec.Clusters = append(f.workers, worker), append(config.Spec.Clusters, worker.name)
	}
	f.manager.Add(config, &kueue.AdmissionCheck{ObjectMeta: config.ObjectMeta, Spec: kueue.AdmissionCheckSpec{
		ControllerName: kueue.MultiKueueControllerName,
		Parameters: &kueue.AdmissionCheckParametersReference{
			APIGroup: kueue.SchemeGroupVersion.Group, Kind: "MultiKueueConfig", Name: config.Name,
		},
	}})
	f.manager.queue = f.manager.CreateQueue(harness.NewQueue(fleetQueue).Quota("4", "1Ti").Preempting().
		With(func(spec *kueue.ClusterQueueSpec) {
			spec.AdmissionChecksStrategy = &kueue.AdmissionChecksStrategy{
				AdmissionChecks: []kueue.AdmissionCheckStrategyRule{{Name: kueue.AdmissionCheckReference(config.Name)}},
			}
		}))
	f.manager.queue.WaitActive()
	return f
}

func (s site) access() map[string][]byte {
	GinkgoHelper()
	kubeconfig, err := os.ReadFile(s.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	return map[string][]byte{kueue.MultiKueueConfigSecretKey: kubeconfig}
}

func (f fleet) waitConnected(worker site, connected bool) {
	GinkgoHelper()
	Eventually(func() bool {
		cluster := &kueue.MultiKueueCluster{}
		return f.manager.Get(worker.name, cluster) && meta.IsStatusConditionTrue(cluster.Status.Conditions, kueue.MultiKueueClusterActive)
	}).Should(Equal(connected))
}

// connect cuts Kueue off from a worker, which runs on, or lets it reach that worker again.
func (f fleet) connect(worker site, connected bool) {
	GinkgoHelper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kueue-system", Name: worker.name}}
	f.manager.Update(secret, func() {
		if secret.Data = nil; connected {
			secret.Data = worker.access()
		}
	})
	f.waitConnected(worker, connected)
}

func dispatched(name string) *harness.AppBuilder {
	return harness.App(name).Queue(fleetQueue).Instances(1).
		With(func(spec *v1beta2.SparkApplicationSpec) { spec.ManagedBy = new(v1beta2.ManagedByMultiKueue) })
}

// run waits until a worker has the driver of the application's given run, and runs it with one executor.
func (f fleet) run(app *harness.Application, run int32) (site, *harness.Application) {
	GinkgoHelper()
	var status v1beta2.SparkApplicationStatus
	Eventually(func() v1beta2.SparkApplicationStatus { status = app.Status(); return status }).Should(And(
		HaveField("Dispatch", Not(BeNil())), HaveField("Run", run), HaveField("SparkApplicationID", Not(BeEmpty()))))
	var worker site
	Expect(f.workers).To(ContainElement(Satisfy(func(s site) bool { return s.name == status.Kueue.Cluster }), &worker))
	remote := worker.Application(app.Name)
	remote.Run(1)
	waitOwnState(app, v1beta2.StateRunning)
	return worker, remote
}

// waitOwnState is WaitState for the manager's own status, and not for the worker's that Kueue writes over it.
func waitOwnState(app *harness.Application, state v1beta2.ApplicationStateType) (status v1beta2.SparkApplicationStatus) {
	GinkgoHelper()
	Eventually(func() v1beta2.SparkApplicationStatus { status = app.Status(); return status }).Should(And(
		HaveField("Dispatch", Not(BeNil())), HaveField("AppState.State", state)))
	return status
}

// await waits until Kueue has copied an application to the worker.
func (s site) await(name string) *harness.Application {
	GinkgoHelper()
	Eventually(func() bool { return s.Get(name, &v1beta2.SparkApplication{}) }).Should(BeTrue())
	return s.Application(name)
}

// waitOffered waits until Kueue offers an evicted job to the worker again. Before that, Kueue may be deleting the old copy of the
// Workload. If quota came free then, it would admit that copy, and the job would be dispatched and evicted once more.
func (s site) waitOffered(app *harness.Application) {
	GinkgoHelper()
	Eventually(app.Workload).Should(HaveField("Status.NominatedClusterNames", ContainElement(s.name)))
	Eventually(s.Workloads).Should(ContainElement(And(HaveField("Name", app.Workload().Name), HaveField("DeletionTimestamp", BeNil()))))
}
