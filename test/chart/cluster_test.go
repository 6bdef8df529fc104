package chart

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

// cluster is an API server with Kueue's CRDs. It has no node, so the specs run the chart's pods as processes.
type cluster struct {
	client.Client
	plane  *controlplane.Plane
	binary string
}

func startCluster() *cluster {
	GinkgoHelper()
	c := &cluster{binary: os.Getenv("STOKER_BINARY")}
	if c.binary == "" {
		c.binary = filepath.Join(GinkgoT().TempDir(), "stoker")
		Expect(run("go", "build", "-ldflags=-s -w", "-o", c.binary, controlplane.RepoPath("cmd", "stoker"))).Error().NotTo(HaveOccurred())
	}
	var err error
	c.plane, err = controlplane.Start(context.Background(), controlplane.Options{
		WithoutKueue: true,
		Controllers:  []string{"clusterrole-aggregation"},
		CRDs:         []string{filepath.Join(toolPath("kueue-source"), "config/components/crd/bases")},
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(c.plane.Stop)
	c.Client, err = client.New(c.plane.Config, client.Options{Scheme: harness.Scheme})
	Expect(err).NotTo(HaveOccurred())
	return c
}

func (c *cluster) helmArgs(args ...string) []string {
	return append(args, "--kubeconfig", c.plane.Kubeconfig, "--namespace", operatorNamespace)
}

func (c *cluster) helm(args ...string) string {
	GinkgoHelper()
	return mustRun("helm", c.helmArgs(args...)...)
}

func (c *cluster) kubectl(args ...string) string {
	GinkgoHelper()
	out, err := run(filepath.Join(toolPath("control-plane"), "kubectl"), append(args, "--kubeconfig", c.plane.Kubeconfig)...)
	Expect(err).NotTo(HaveOccurred())
	return out
}

func (c *cluster) addNamespace(ctx context.Context, name string, labels map[string]string) {
	GinkgoHelper()
	Expect(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})).To(Succeed())
}

// may asks the API server whether a service account, "namespace:name", has a permission in a namespace.
func (c *cluster) may(ctx context.Context, account string, p permission, namespace string) bool {
	GinkgoHelper()
	resource, subresource, _ := strings.Cut(p.resource, "/")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: "system:serviceaccount:" + account,
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: namespace, Group: p.group, Resource: resource, Subresource: subresource, Verb: p.verb,
		},
	}}
	Expect(c.Create(ctx, review)).To(Succeed())
	return review.Status.Allowed
}

// admit tries a pod in the operator's namespace, which enforces the restricted level.
func (c *cluster) admit(ctx context.Context, spec corev1.PodSpec) error {
	return c.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: "trial"}, Spec: spec},
		client.DryRunAll)
}

// runPod starts the operator's binary as the pod would: with its arguments and its service account's token.
func (c *cluster) runPod(ctx context.Context, spec corev1.PodSpec, overrides ...string) (process *controlplane.Process, log string) {
	GinkgoHelper()
	Expect(c.admit(ctx, spec)).To(Succeed())
	token := &authenticationv1.TokenRequest{}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: spec.ServiceAccountName}}
	Expect(c.SubResource("token").Create(ctx, account, token)).To(Succeed())
	dir := GinkgoT().TempDir()
	kubeconfig, log := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "log")
	Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			"c": {Server: c.plane.Config.Host, CertificateAuthorityData: c.plane.Config.CAData},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"c": {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "c"}},
		CurrentContext: "c",
	}, kubeconfig)).To(Succeed())

	args := slices.Concat(spec.Containers[0].Args, overrides, []string{"--kubeconfig=" + kubeconfig})
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "$(POD_NAMESPACE)", operatorNamespace)
	}
	process, err := controlplane.StartProcess(log, nil, c.binary, args...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		process.Kill()
		GinkgoWriter.Printf("Log of %s:\n%s", spec.ServiceAccountName, readFile(log))
	})
	return process, log
}

func loopbackAddress() string {
	GinkgoHelper()
	port, err := controlplane.FreePort()
	Expect(err).NotTo(HaveOccurred())
	return fmt.Sprintf("127.0.0.1:%d", port)
}

// uninstall runs `helm uninstall`, and stands in for the Job controller and the kubelet of its hook.
// It calls whileHookRuns, which must stop the operator's pods.
func (c *cluster) uninstall(ctx context.Context, whileHookRuns func(hook *controlplane.Process)) {
	GinkgoHelper()
	log := filepath.Join(GinkgoT().TempDir(), "helm.log")
	helm, err := controlplane.StartProcess(log, nil, toolPath("helm"), c.helmArgs("uninstall", "stoker")...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(helm.Kill)

	job := &batchv1.Job{}
	Eventually(c.Get).WithArguments(ctx, client.ObjectKey{Namespace: operatorNamespace, Name: "stoker-uninstall"}, job).Should(Succeed())
	hook, _ := c.runPod(ctx, job.Spec.Template.Spec)
	whileHookRuns(hook)
	Eventually(hook.Exited).Should(BeTrue())
	Expect(hook.Wait()).To(Succeed())

	now := metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	Expect(c.Status().Update(ctx, job)).To(Succeed())
	Eventually(helm.Exited).Should(BeTrue())
	Expect(helm.Wait()).To(Succeed(), readFile(log))
}
