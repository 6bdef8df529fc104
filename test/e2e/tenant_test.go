//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// What every tenant's namespace holds.
const (
	queueName      = "spark"
	serviceAccount = "spark"
	// jobsConfigMap has the files of testdata.
	jobsConfigMap = "jobs"
)

// suiteLabel marks the namespaces of this run.
var suiteLabel = client.MatchingLabels{"stoker-e2e": rand.String(8)}

// tenant is a namespace for one spec. Its ClusterQueue and ResourceFlavor have the same name.
type tenant struct {
	namespace string
	history   *history
}

// newTenant makes a namespace with a queue that has this much CPU and memory to spare. When the spec
// ends, it checks that the pods never ran beyond what was admitted, and that all quota comes back.
func newTenant(ctx context.Context, cpuQuota string) *tenant {
	GinkgoHelper()
	t := newTenantWithoutQueue(ctx)
	flavor := &kueue.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}}
	clusterQueue := &kueue.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}, Spec: kueue.ClusterQueueSpec{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: t.namespace}},
		Preemption:        &kueue.ClusterQueuePreemption{WithinClusterQueue: kueue.PreemptionPolicyLowerPriority},
		ResourceGroups: []kueue.ResourceGroup{{
			CoveredResources: []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory},
			Flavors: []kueue.FlavorQuotas{{Name: kueue.ResourceFlavorReference(flavor.Name), Resources: []kueue.ResourceQuota{
				{Name: corev1.ResourceCPU, NominalQuota: resource.MustParse(cpuQuota)},
				{Name: corev1.ResourceMemory, NominalQuota: resource.MustParse("64Gi")},
			}}},
		}},
	}}
	for _, object := range []client.Object{flavor, clusterQueue} {
		Expect(k8s.Create(ctx, object)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) error { return k8s.Delete(ctx, object) })
	}
	t.create(ctx, &kueue.LocalQueue{ObjectMeta: metav1.ObjectMeta{Name: queueName},
		Spec: kueue.LocalQueueSpec{ClusterQueue: kueue.ClusterQueueReference(clusterQueue.Name)}})

	DeferCleanup(func(ctx SpecContext) {
		t.saveDiagnosticsOnFailure(ctx)
		t.remove(ctx)
		Eventually(ctx, t.workloads).Should(BeEmpty(), "Workloads outlive their namespace's deletion")
		Expect(overdraft(t.history.changes())).To(Succeed())
	})
	return t
}

func (t *tenant) setCPUQuota(ctx context.Context, quota string) {
	GinkgoHelper()
	patch := `[{"op":"replace","path":"/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota","value":"` + quota + `"}]`
	queue := &kueue.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}}
	Expect(k8s.Patch(ctx, queue, client.RawPatch(types.JSONPatchType, []byte(patch)))).To(Succeed())
}

// newTenantWithoutQueue makes a namespace with Spark's service account and the test jobs.
func newTenantWithoutQueue(ctx context.Context) *tenant {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "stoker-e2e-", Labels: suiteLabel}}
	Expect(k8s.Create(ctx, namespace)).To(Succeed())
	t := &tenant{namespace: namespace.Name}
	t.history = recordHistory(t.namespace)
	DeferCleanup(func(ctx SpecContext) {
		t.saveDiagnosticsOnFailure(ctx)
		t.remove(ctx)
	})

	account := metav1.ObjectMeta{Name: serviceAccount}
	t.create(ctx,
		&corev1.ServiceAccount{ObjectMeta: account},
		&rbacv1.Role{ObjectMeta: account, Rules: operator.sparkRules},
		&rbacv1.RoleBinding{ObjectMeta: account,
			RoleRef:  rbacv1.RoleRef{Kind: "Role", Name: serviceAccount},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: serviceAccount}}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: jobsConfigMap}, Data: testdata()})
	// Executors and helper pods cannot be created until it exists.
	Eventually(ctx, func() error { return k8s.Get(ctx, t.key("default"), &corev1.ServiceAccount{}) }).Should(Succeed())
	return t
}

func testdata() map[string]string {
	GinkgoHelper()
	paths, err := filepath.Glob("testdata/*.*")
	Expect(err).NotTo(HaveOccurred())
	files := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		files[filepath.Base(path)] = string(content)
	}
	return files
}

func (t *tenant) remove(ctx context.Context) {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}}
	Expect(client.IgnoreNotFound(k8s.Delete(ctx, namespace))).To(Succeed())
}

// expectTenantsGone fails if a finalizer keeps any namespace of this run.
func expectTenantsGone(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func() ([]corev1.Namespace, error) {
		var namespaces corev1.NamespaceList
		err := k8s.List(ctx, &namespaces, suiteLabel)
		return namespaces.Items, err
	}).Should(BeEmpty())
}

func (t *tenant) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: t.namespace, Name: name}
}

// create puts the objects in the tenant's namespace.
func (t *tenant) create(ctx context.Context, objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		object.SetNamespace(t.namespace)
		Expect(k8s.Create(ctx, object)).To(Succeed())
	}
}

// patch applies a JSON merge patch, as `kubectl patch --type merge` does.
func (t *tenant) patch(ctx context.Context, object client.Object, patch string) {
	GinkgoHelper()
	Expect(k8s.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}

func (t *tenant) kubectl(ctx context.Context, args ...string) string {
	GinkgoHelper()
	return mustRunTool(ctx, "kubectl", append([]string{"--namespace", t.namespace}, args...)...)
}
