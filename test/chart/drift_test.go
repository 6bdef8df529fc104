package chart

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stoker-operator/stoker/test/controlplane"
)

// expectSameObjects ignores what only Helm needs. The chart also labels the CRDs.
func expectSameObjects(base, chart manifests) {
	GinkgoHelper()
	Expect(slices.Sorted(maps.Keys(base))).To(Equal(slices.Sorted(maps.Keys(chart))), "run make generate")
	for key := range base {
		want, got := decode[unstructured.Unstructured](chart, key), decode[unstructured.Unstructured](base, key)
		for _, object := range []*unstructured.Unstructured{want, got} {
			annotations := object.GetAnnotations()
			maps.DeleteFunc(annotations, func(key, _ string) bool {
				return strings.HasPrefix(key, "helm.sh/") || strings.HasPrefix(key, "argocd.argoproj.io/")
			})
			if len(annotations) == 0 {
				annotations = nil
			}
			object.SetAnnotations(annotations)
			if object.GetKind() == "CustomResourceDefinition" {
				object.SetLabels(nil)
			}
			for _, label := range []string{"helm.sh/chart", "app.kubernetes.io/managed-by"} {
				unstructured.RemoveNestedField(object.Object, "metadata", "labels", label)
				unstructured.RemoveNestedField(object.Object, "spec", "template", "metadata", "labels", label)
			}
		}
		Expect(cmp.Diff(want.Object, got.Object)).To(BeEmpty(), "%s differs; run make generate", key)
	}
}

// permission is one verb on one resource, which may be "resource/subresource".
type permission struct{ group, resource, verb string }

func permissions(rules []rbacv1.PolicyRule) []permission {
	var all []permission
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					all = append(all, permission{group, resource, verb})
				}
			}
		}
	}
	return all
}

func (p permission) onlyForSparkClusters() bool {
	return slices.Contains([]string{"spark.apache.org", "apps", "autoscaling"}, p.group) || p.resource == "networkpolicies" ||
		p.verb == "patch" && (p.resource == "configmaps" || p.resource == "poddisruptionbudgets")
}

func generatedPermissions() []permission {
	GinkgoHelper()
	return permissions(decode[rbacv1.ClusterRole](split(readFile(controlplane.RepoPath("config/rbac/role.yaml"))),
		"ClusterRole//stoker").Rules)
}

var _ = Describe("Kustomize and the chart", func() {
	const everywhere = `spark: {jobNamespaces: ["", default]}`

	It("install the same objects, the generated CRDs among them", func() {
		base := kustomize(controlplane.RepoPath("config/default"))
		delete(base, "Namespace//"+operatorNamespace)
		expectSameObjects(base, render(everywhere+"\ncrds: {install: true, sparkCluster: true}", "--no-hooks"))
	})

	It("uninstall and monitor in the same way", func() {
		expectSameObjects(kustomize(controlplane.RepoPath("config/uninstall")), render(everywhere, "--show-only=templates/uninstall.yaml"))
		expectSameObjects(kustomize(controlplane.RepoPath("config/prometheus")),
			render("prometheus: {serviceMonitor: {create: true}, prometheusRule: {create: true}}", "--show-only=templates/monitoring.yaml"))
	})

	It("let an overlay put Spark's account in another namespace", func() {
		overlay := filepath.Dir(tempFile("kustomization.yaml", "namespace: etl\nresources: [spark]"))
		Expect(os.CopyFS(filepath.Join(overlay, "spark"), os.DirFS(controlplane.RepoPath("config/spark")))).To(Succeed())
		expectSameObjects(kustomize(overlay), render("spark: {jobNamespaces: [etl]}", "--show-only=templates/spark-rbac.yaml"))
	})

	DescribeTable("grant the operator the generated rules and no more", func(namespaces string, roles ...string) {
		m := render(namespaces, "--set", "prometheus.metrics.enable=false,crds.sparkCluster=true")
		var granted []permission
		for _, role := range roles {
			granted = append(granted, permissions(decode[rbacv1.ClusterRole](m, role).Rules)...)
		}
		Expect(granted).To(ConsistOf(generatedPermissions()))
	},
		Entry("in all namespaces", everywhere, "ClusterRole//stoker-controller"),
		Entry("in a list", "spark: {jobNamespaces: [etl]}", "ClusterRole//stoker-controller", "Role/etl/stoker-controller"),
	)

	It("grant nobody a wildcard, a Secret or a way to more rights", func() {
		m := render(everywhere)
		var all []permission
		for key := range m {
			if strings.HasPrefix(key, "Role/") || strings.HasPrefix(key, "ClusterRole/") {
				all = append(all, permissions(decode[rbacv1.ClusterRole](m, key).Rules)...)
			}
		}
		Expect(all).NotTo(BeEmpty())
		for _, p := range all {
			Expect(p.group).NotTo(BeElementOf("*", rbacv1.GroupName))
			Expect(p.resource).NotTo(BeElementOf("*", "secrets", "pods/exec", "serviceaccounts/token", "nodes/proxy"))
			Expect(p.verb).NotTo(BeElementOf("*", "bind", "escalate", "impersonate"))
		}
	})
})
