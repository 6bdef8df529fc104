package spark

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestRestartPolicyAlwaysMakesANativeSidecar(t *testing.T) {
	l := launched(t, bothRoles(`
		template: {spec: {containers: [{name: spark}, {name: log, image: a, restartPolicy: Always}]}},
		sidecars: [{name: plain, image: a}, {name: proxy, image: a, restartPolicy: Always}], initContainers: [{name: seed, image: a}]`))
	for role, pod := range l.pods() {
		equal(t, role+"'s sidecars", pod.Spec.Containers[1:], []corev1.Container{{Name: "plain", Image: "a"}})
		equalYAML(t, role+"'s init containers", pod.Spec.InitContainers,
			`[{name: seed, image: a}, {name: log, image: a, restartPolicy: Always}, {name: proxy, image: a, restartPolicy: Always}]`)
	}
	equal(t, "warnings", l.warnedPaths(), []string{"spec.driver.sidecars[0]"})
}

func TestAServersSidecarIsNotReported(t *testing.T) {
	plan := connectPlan(t, `server: {template: {spec: {containers: [{name: spark}, {name: a, image: a}]}}}`)
	equal(t, "containers", len(plan.Driver.Spec.Containers), 2)
	equal(t, "warnings", plan.Warnings, nil)
}

func TestPlainSidecarsOfTheDriverAreReported(t *testing.T) {
	const containers = "spec.driver.template.spec.containers"
	for patch, want := range map[string][]string{
		`executor: {sidecars: [{name: a, image: a}]}`:                            nil,
		`driver: {initContainers: [{name: a, image: a, restartPolicy: Always}]}`: nil,
		`driver: {template: {spec: {containers: [{name: spark}, {name: a, image: a}]}}, sidecars: [{name: b, image: b}]}`: {
			containers + "[1]", "spec.driver.sidecars[0]"},
		`driver: {template: {spec: {containers: [{name: a, image: a}, {name: spark-kubernetes-driver}, {name: b, image: b}]}}}`: {
			containers + "[0]", containers + "[2]"},
	} {
		equal(t, patch, launched(t, patch).warnedPaths(), want)
	}
}
