package chart

import (
	"context"
	"strings"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

var tenantsChartDir = controlplane.RepoPath("charts", "stoker-tenants")

// clientOf returns a client with the token that a pod would have.
func (c *cluster) clientOf(ctx context.Context, pod *corev1.Pod) client.Client {
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}}
	Expect(c.SubResource("token").Create(ctx, account, token)).To(Succeed())
	config := rest.AnonymousClientConfig(c.plane.Config)
	config.BearerToken = token.Status.Token
	as, err := client.New(config, client.Options{Scheme: harness.Scheme})
	Expect(err).NotTo(HaveOccurred())
	return as
}

// expectQuotaEnforced onboards a team under a running operator, and tries each way around its quota.
func expectQuotaEnforced(ctx context.Context, c *cluster) {
	const team = "team-a"
	c.helm("install", "stoker", chartDir, "--values", tempFile("values.yaml",
		`{crds: {install: false}, spark: {jobNamespaces: [], jobNamespaceSelector: stoker-operator.github.io/tenant=true},
		  enforceQuota: {enabled: true}}`))
	defer c.helm("uninstall", "stoker", "--no-hooks")
	var deployment appsv1.Deployment
	Expect(c.Get(ctx, controllerKey, &deployment)).To(Succeed())
	_, log := c.runPod(ctx, deployment.Spec.Template.Spec, "--health-probe-bind-address=0", "--metrics-bind-address=0",
		"--leader-elect=false")
	c.helm("install", "tenants", tenantsChartDir, "--values", controlplane.RepoPath("examples/multi-tenant/tenants.yaml"),
		"--set-json", `tenants.team-a.editors=[{"kind": "ServiceAccount", "name": "engineer"}]`)
	c.kubectl("wait", "sparkpolicy", "--all", "--for", "condition=Valid")
	c.kubectl("create", "serviceaccount", "default", "-n", team)
	for _, p := range []permission{
		{"sparkoperator.k8s.io", "sparkapplications", "create"}, {"", "events", "list"}, {"events.k8s.io", "events", "watch"},
		{"", "configmaps", "create"}, {"", "pods/portforward", "create"}, {"", "services", "get"}, {"", "namespaces", "get"},
	} {
		Expect(c.may(ctx, team+":engineer", p, team)).To(BeTrue(), "%v", p)
		Expect(c.may(ctx, team+":engineer", p, "team-b")).To(BeFalse(), "%v", p)
	}
	Expect(c.may(ctx, team+":engineer", permission{"stoker-operator.github.io", "sparkpolicies", "list"}, "")).To(BeTrue())
	Expect(c.may(ctx, team+":engineer", permission{"stoker-operator.github.io", "sparkpolicies", "patch"}, team)).To(BeFalse())

	// Without a default queue, a job runs unqueued, as one does that began before there was any.
	c.kubectl("patch", "sparkpolicy", "tenant-"+team, "--type", "json", "--patch", `[{"op": "remove", "path": "/spec/defaults/queue"},
		{"op": "remove", "path": "/spec/limits"}]`)
	c.kubectl("wait", "sparkpolicy", "tenant-"+team, "--for", "jsonpath={.status.observedGeneration}=2")
	app, unqueued := harness.App("old").Obj(), &corev1.Pod{}
	app.Namespace = team
	Expect(c.Create(ctx, app)).To(Succeed())
	Eventually(c.Get).WithArguments(ctx, client.ObjectKey{Namespace: team, Name: "old-driver"}, unqueued).Should(Succeed())

	pod := func(name string, podLabels labels.Set, gated bool) *corev1.Pod {
		made := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: name, Labels: podLabels}, Spec: *plainPod.DeepCopy()}
		if made.Spec.ServiceAccountName = "stoker-spark"; gated {
			made.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: stoker.QuotaGate}}
		}
		return made
	}
	other := pod("not-spark", nil, false)
	Expect(c.Create(ctx, other)).To(Succeed())
	asDriver, asUnqueued := c.clientOf(ctx, other), c.clientOf(ctx, unqueued)
	sparks := labels.Set{stoker.RoleLabel: stoker.RoleExecutor, stoker.ExecutorIDLabel: "1", stoker.ApplicationIDLabel: "spark-1"}
	stokers := labels.Merge(sparks, labels.Set{
		stoker.LaunchedLabel: "true", stoker.OwnerKindLabel: "SparkApplication", stoker.OwnerNameLabel: "job", stoker.OwnerUIDLabel: "uid",
	})
	try := func(as client.Client, made *corev1.Pod) func() error {
		return func() error { return as.Create(ctx, made.DeepCopy(), client.DryRunAll) }
	}
	saying := func(advice string) OmegaMatcher { return MatchError(ContainSubstring(advice)) }
	Eventually(try(asDriver, pod("job-exec-1", stokers, false))).Should(saying("spec.executor.template"))
	Eventually(try(asUnqueued, pod("old-exec-1", sparks, false))).Should(Succeed())
	for _, as := range []client.Client{asDriver, c} {
		Expect(try(as, pod("driver", labels.Set{stoker.RoleLabel: stoker.RoleDriver}, false))()).To(saying("kubectl stoker submit"))
		Expect(try(as, pod("client-exec-1", sparks, false))()).To(saying("SparkConnect in place of client mode"))
	}
	Expect(try(asDriver, pod("unlabelled", nil, false))()).To(saying("another account than the driver's"))
	Expect(try(asDriver, pod("misnamed", stokers, true))()).To(saying("is no executor of a job that Stoker runs"))
	claimsQuota := pod("job-exec-1", stokers, true)
	claimsQuota.Annotations = map[string]string{stoker.WorkloadAnnotation: "forged"}
	Expect(try(asDriver, claimsQuota)()).To(saying("is no executor of a job that Stoker runs"))
	elsewhere := pod("driver", labels.Set{stoker.RoleLabel: stoker.RoleDriver}, false)
	elsewhere.Namespace, elsewhere.Spec.ServiceAccountName = "etl", ""
	Expect(try(c, elsewhere)()).To(Succeed())

	executor := pod("job-exec-1", stokers, true)
	Expect(asDriver.Create(ctx, executor)).To(Succeed())
	patch := func(change string) error {
		return asDriver.Patch(ctx, executor, client.RawPatch(types.MergePatchType, []byte(change)))
	}
	Expect(patch(`{"spec": {"schedulingGates": null}}`)).To(saying("Only Stoker lifts"))
	for _, metadata := range []string{
		`"labels": {"` + stoker.LaunchedLabel + `": null}`, `"labels": {"` + stoker.OwnerUIDLabel + `": "other"}`, `"labels": null`,
		`"labels": {"spark-role": "other"}`, `"annotations": {"` + stoker.WorkloadAnnotation + `": "forged"}`,
	} {
		Expect(patch(`{"metadata": {`+metadata+`}}`)).To(saying("cannot be changed"), metadata)
	}
	Expect(patch(`{"metadata": {"labels": {"spark-exec-inactive": "true"}, "annotations": {"note": "x"}}}`)).To(Succeed())

	Expect(c.Delete(ctx, app)).To(Succeed())
	Eventually(c.kubectl).WithArguments("get", "serviceaccount", "stoker-enforce-quota", "-n", operatorNamespace, "-o", "yaml").
		ShouldNot(ContainSubstring("old-driver"))
	Expect(strings.ToLower(readFile(log))).NotTo(ContainSubstring("forbidden"))
}
