package chart

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

const (
	applicationCRD  = "sparkapplications.sparkoperator.k8s.io"
	operatorAccount = operatorNamespace + ":stoker-controller"
	otherFinalizer  = "example.com/other"
)

var controllerKey = client.ObjectKey{Namespace: operatorNamespace, Name: "stoker-controller"}

var _ = Describe("On an API server, the chart", Label("cluster"), Ordered, func() {
	var c *cluster

	BeforeAll(func(ctx context.Context) {
		c = startCluster()
		c.addNamespace(ctx, operatorNamespace, map[string]string{"pod-security.kubernetes.io/enforce": "restricted"})
		Expect(c.admit(ctx, corev1.PodSpec{Containers: []corev1.Container{{Name: "plain", Image: "plain"}}})).
			To(MatchError(ContainSubstring("violates PodSecurity")))
	})

	It("takes over a CRD that is there, upgrades it, and keeps it", func(ctx context.Context) {
		file := "sparkoperator.k8s.io_sparkapplications.yaml"
		withShortName := func(name string) string {
			return strings.Replace(readFile(chartDir, "files/crds", file), "shortNames:\n", "shortNames:\n    - "+name+"\n", 1)
		}
		shortNames := func() []string {
			var crd apiextensionsv1.CustomResourceDefinition
			Expect(c.Get(ctx, client.ObjectKey{Name: applicationCRD}, &crd)).To(Succeed())
			return crd.Spec.Names.ShortNames
		}
		c.kubectl("create", "-f", tempFile(file, withShortName("earlier")))
		c.helm("install", "stoker", chartDir, "--take-ownership", "--force-conflicts")
		Expect(shortNames()).NotTo(ContainElement("earlier"))
		Expect(c.kubectl("get", "crds", "-o", "name")).NotTo(ContainSubstring("sparkclusters"))

		next := GinkgoT().TempDir()
		Expect(os.CopyFS(next, os.DirFS(chartDir))).To(Succeed())
		Expect(os.WriteFile(filepath.Join(next, "files/crds", file), []byte(withShortName("later")), 0o600)).To(Succeed())
		c.helm("upgrade", "stoker", next, "--set", "crds.sparkCluster=true")
		Expect(c.kubectl("get", "crds", "-o", "name")).To(ContainSubstring("sparkclusters"))

		c.helm("uninstall", "stoker", "--no-hooks")
		Expect(shortNames()).To(ContainElement("later"))
	})

	It("is valid with every option on, and so is the Kustomize base", func(ctx context.Context) {
		c.addNamespace(ctx, "etl", nil)
		c.addNamespace(ctx, "123", nil)
		m := render(readFile("testdata/everything.yaml"))
		// The Prometheus Operator's CRDs are not at hand.
		delete(m, "ServiceMonitor/stoker-system/stoker")
		delete(m, "PrometheusRule/stoker-system/stoker")
		var stream strings.Builder
		for _, document := range m {
			stream.WriteString("\n---\n" + string(document))
		}
		apply := []string{
			"apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f",
		}
		c.kubectl(append(apply, tempFile("everything.yaml", stream.String()))...)
		c.kubectl(append(apply, tempFile("install.yaml", mustRun("kustomize", "build", controlplane.RepoPath("config/default"))))...)
		Expect(c.admit(ctx, decode[appsv1.Deployment](m, "Deployment/stoker-system/stoker-controller").Spec.Template.Spec)).To(Succeed())
	})

	It("gives drivers, viewers and editors their rights", func(ctx context.Context) {
		if !c.plane.HasControllerManager() {
			Skip("aggregating roles takes a kube-controller-manager, which the control plane's assets lack")
		}
		c.helm("install", "stoker", chartDir, "--set", "crds.install=false")
		DeferCleanup(func() { c.helm("uninstall", "stoker", "--no-hooks") })
		for _, role := range []string{"view", "edit"} {
			c.kubectl("create", "rolebinding", role, "-n", "default", "--clusterrole", role, "--serviceaccount", "default:"+role)
		}
		on := func(resource, verb string) permission { return permission{"sparkoperator.k8s.io", resource, verb} }
		Eventually(c.may).WithArguments(ctx, "default:view", on("sparkapplications", "watch"), "default").Should(BeTrue())
		Eventually(c.may).WithArguments(ctx, "default:edit", on("sparkapplications", "create"), "default").Should(BeTrue())
		Expect(c.may(ctx, "default:view", on("sparkapplications", "patch"), "default")).To(BeFalse())
		Expect(c.may(ctx, "default:edit", on("sparkapplications/status", "patch"), "default")).To(BeFalse())
		Expect(c.may(ctx, "default:stoker-spark", permission{"", "pods", "deletecollection"}, "default")).To(BeTrue())
		Expect(c.may(ctx, "default:stoker-spark", permission{"", "pods", "create"}, operatorNamespace)).To(BeFalse())
	})

	It("onboards a tenant with no restart, and refuses each Spark pod that would run outside quota", func(ctx context.Context) {
		expectQuotaEnforced(ctx, c)
	})

	It("lets a manager's Kueue write status, and gives a worker's account no more than Kueue needs", func(ctx context.Context) {
		c.helm("install", "stoker", chartDir, "--set", "crds.install=false,multiKueue.manager.enabled=true,multiKueue.worker.enabled=true")
		defer c.helm("uninstall", "stoker", "--no-hooks")
		status := permission{"sparkoperator.k8s.io", "sparkapplications/status", "patch"}
		Eventually(c.may).WithArguments(ctx, "kueue-system:kueue-controller-manager", status, "etl").Should(BeTrue())
		account := operatorNamespace + ":stoker-multikueue"
		Eventually(c.may).WithArguments(ctx, account, permission{"batch", "jobs", "watch"}, "").Should(BeTrue())
		for _, p := range []permission{status, {"batch", "jobs", "create"}, {"", "pods", "create"}, {"", "secrets", "get"}} {
			Expect(c.may(ctx, account, p, "etl")).To(BeFalse(), "%v", p)
		}
	})

	DescribeTable("runs the operator under its own rights and uninstalls cleanly", func(ctx context.Context, mode, values string) {
		served, other := mode+"-served", mode+"-other"
		c.addNamespace(ctx, served, map[string]string{"spark": mode})
		c.addNamespace(ctx, other, nil)
		c.helm("install", "stoker", chartDir, "--values", tempFile("values.yaml", values))
		expectRights(ctx, c, served, other, mode != "list", strings.Contains(values, "sparkCluster: true"))

		By("running applications")
		var deployment appsv1.Deployment
		Expect(c.Get(ctx, controllerKey, &deployment)).To(Succeed())
		pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
		pod.Namespace, pod.Name = operatorNamespace, "operator"
		Expect(c.Create(ctx, pod)).To(Succeed())
		probes := loopbackAddress()
		operator, log := c.runPod(ctx, pod.Spec, "--health-probe-bind-address="+probes, "--metrics-bind-address="+loopbackAddress())
		for _, probe := range []*corev1.Probe{pod.Spec.Containers[0].LivenessProbe, pod.Spec.Containers[0].ReadinessProbe} {
			Eventually(http.Get).WithArguments("http://" + probes + probe.HTTPGet.Path).Should(HaveHTTPStatus(http.StatusOK))
		}
		Expect(c.Create(ctx, &kueue.LocalQueue{
			ObjectMeta: metav1.ObjectMeta{Namespace: served, Name: harness.MainQueue}, Spec: kueue.LocalQueueSpec{ClusterQueue: "shared"},
		})).To(Succeed())
		for _, create := range []struct {
			namespace string
			app       *harness.AppBuilder
		}{{other, harness.App("direct")}, {served, harness.App("direct")}, {served, harness.App("queued").Queued()}} {
			app := create.app.Obj()
			app.Namespace = create.namespace
			Expect(c.Create(ctx, app)).To(Succeed())
		}
		Eventually(finalizers).WithArguments(c, served).Should(ConsistOf(stoker.OutcomeFinalizer, kueue.ResourceInUseFinalizerName))
		if mode == "all" {
			Eventually(finalizers).WithArguments(c, other).Should(ConsistOf(stoker.OutcomeFinalizer))
		} else {
			Expect(c.kubectl("get", "pods", "-n", other, "-o", "name")).To(BeEmpty())
		}
		operator.Signal(syscall.SIGTERM)
		Expect(operator.Wait()).To(Succeed())
		Expect(strings.ToLower(readFile(log))).NotTo(ContainSubstring("forbidden"))

		By("uninstalling beside objects that are not this release's")
		addHeldPod(ctx, c, served, otherFinalizer, stoker.OutcomeFinalizer)
		addHeldPod(ctx, c, other, stoker.OutcomeFinalizer)
		addForeignWorkload(ctx, c, served)
		// A namespace that has lost its label still has jobs that the operator was seeing through.
		c.kubectl("label", "namespace", served, "spark-")
		c.uninstall(ctx, func(hook *controlplane.Process) {
			Consistently(hook.Exited, time.Second).Should(BeFalse(), "the hook must wait for the operator's pod")
			Expect(c.Delete(ctx, pod)).To(Succeed())
		})
		Expect(c.kubectl("get", "workload", "foreign", "-n", served, "-o", "jsonpath={.metadata.finalizers[*]}")).
			To(Equal(kueue.ResourceInUseFinalizerName))
		Expect(finalizers(c, served)).To(ConsistOf(otherFinalizer, kueue.ResourceInUseFinalizerName))
		if mode == "all" {
			Expect(finalizers(c, other)).To(BeEmpty())
		} else {
			Expect(finalizers(c, other)).To(ConsistOf(stoker.OutcomeFinalizer))
		}
		Expect(strings.Fields(c.kubectl("get", "sparkapplications", "-n", served, "-o", "name"))).To(HaveLen(2))
		Expect(c.kubectl("get",
			"deployments,jobs,services,serviceaccounts,poddisruptionbudgets,roles,rolebindings,clusterroles,clusterrolebindings",
			"-A", "-l", "app.kubernetes.io/instance=stoker", "-o", "name")).To(BeEmpty())
	},
		Entry("for a list of namespaces, with the CRDs that an earlier release kept", "list",
			"{crds: {sparkCluster: true}, spark: {jobNamespaces: [list-served]}}"),
		Entry("for a selector", "selector", "{crds: {install: false}, spark: {jobNamespaces: [], jobNamespaceSelector: spark=selector}}"),
		Entry("for all namespaces", "all", `{crds: {install: false}, spark: {jobNamespaces: [""]}}`),
	)
})

// expectRights checks every generated rule, in the scope that the API server gives its resource.
func expectRights(ctx context.Context, c *cluster, served, other string, clusterWide, sparkClusters bool) {
	GinkgoHelper()
	for _, p := range generatedPermissions() {
		if p.onlyForSparkClusters() && !sparkClusters {
			Expect(c.may(ctx, operatorAccount, p, served)).To(BeFalse(), "%v", p)
			continue
		}
		resource, _, _ := strings.Cut(p.resource, "/")
		// The kinds of batch schedulers are not installed here, and are namespaced.
		if kind, err := c.RESTMapper().KindFor(schema.GroupVersionResource{Group: p.group, Resource: resource}); err == nil {
			mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind())
			Expect(err).NotTo(HaveOccurred())
			if mapping.Scope.Name() == "root" {
				if p.resource != "sparkpolicies/status" {
					Expect(p.verb).To(BeElementOf("get", "list", "watch"), "%v must be read-only", p)
				}
				Expect(c.may(ctx, operatorAccount, p, "")).To(BeTrue(), "%v is cluster-scoped: list it in _rbac.tpl", p)
				continue
			}
		}
		Expect(c.may(ctx, operatorAccount, p, served)).To(BeTrue(), "%v", p)
		Expect(c.may(ctx, operatorAccount, p, other)).To(Equal(clusterWide), "%v", p)
	}
}

// finalizers lists those of all pods and Workloads in a namespace.
func finalizers(c *cluster, namespace string) []string {
	GinkgoHelper()
	var pods corev1.PodList
	var workloads kueue.WorkloadList
	var all []string
	Expect(c.List(context.Background(), &pods, client.InNamespace(namespace))).To(Succeed())
	Expect(c.List(context.Background(), &workloads, client.InNamespace(namespace))).To(Succeed())
	for _, pod := range pods.Items {
		all = slices.Concat(all, pod.Finalizers)
	}
	for _, workload := range workloads.Items {
		all = slices.Concat(all, workload.Finalizers)
	}
	return all
}

var plainPod = corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: harness.Image}}}

func addHeldPod(ctx context.Context, c *cluster, namespace string, finalizers ...string) {
	GinkgoHelper()
	Expect(c.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "held", Finalizers: finalizers}, Spec: plainPod,
	})).To(Succeed())
}

func addForeignWorkload(ctx context.Context, c *cluster, namespace string) {
	GinkgoHelper()
	Expect(c.Create(ctx, &kueue.Workload{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "foreign", Finalizers: []string{kueue.ResourceInUseFinalizerName}},
		Spec:       kueue.WorkloadSpec{PodSets: []kueue.PodSet{{Name: "main", Count: 1, Template: corev1.PodTemplateSpec{Spec: plainPod}}}},
	})).To(Succeed())
}
