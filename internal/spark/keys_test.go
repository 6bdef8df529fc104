package spark

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestKeysThatGiveWayWithAWarning(t *testing.T) {
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	for _, c := range []struct{ key, value, becomes, patch string }{
		{key: "spark.submit.deployMode", value: "client", becomes: "cluster"},
		{key: "spark.master", value: "local[*]", becomes: "k8s://https://kubernetes.default.svc"},
		{key: k8s + "authenticate.oauthTokenFile", value: account + "token", becomes: "-"},
		{key: k8s + "authenticate.driver.caCertFile", value: account + "ca.crt", becomes: "-"},
		{key: allocatorKey, value: "statefulset", becomes: "direct"},
		{key: allocatorKey, value: "deployment", becomes: "direct"},
		{key: allocatorKey, value: backendPackage + "StatefulSetPodsAllocator", becomes: "direct"},
		{key: dynamicPrefix + "shuffleTracking.enabled", value: "false", becomes: "true", patch: `dynamicAllocation: {enabled: true}`},
		{key: pluginsKey, value: "a.A, " + backendPackage + "ExecutorResizePlugin,b.B", becomes: "a.A,b.B"},
	} {
		t.Run(c.key, func(t *testing.T) {
			l := launchOf(t, application(t, confPatch(c.key, c.value), c.patch), Options{}, Run{Queued: true})
			l.hasProperties(t, map[string]string{c.key: c.becomes})
			equal(t, "warnings", l.warnedPaths(), []string{"spec.sparkConf[" + c.key + "]"})
		})
	}
}

func TestKeysThatStand(t *testing.T) {
	for key, value := range map[string]string{
		allocatorKey: "direct", pluginsKey: backendPackage + "ExecutorResizePlugin", dynamicPrefix + "shuffleTracking.enabled": "false",
	} {
		l := launched(t, confPatch(key, value))
		l.hasProperties(t, map[string]string{key: value})
		equal(t, "warnings", l.Warnings, nil)
	}
}

func TestAllowPrivilegeEscalationKeys(t *testing.T) {
	const name = "securityContext.allowPrivilegeEscalation"
	shared := confPatch(k8s+name, "false")
	for _, c := range []struct {
		patches          []string
		driver, executor string
		warned           []string
	}{
		{nil, `null`, `null`, nil},
		{[]string{shared}, `{allowPrivilegeEscalation: false}`, `{allowPrivilegeEscalation: false}`, nil},
		{[]string{shared, confPatch(k8s+"driver."+name, "True"), `executor: {securityContext: {runAsUser: 185}}`},
			`{allowPrivilegeEscalation: true}`, `{allowPrivilegeEscalation: false, runAsUser: 185}`, nil},
		{[]string{confPatch(k8s+"executor."+name, "true"), `executor: {securityContext: {allowPrivilegeEscalation: false}}`},
			`null`, `{allowPrivilegeEscalation: false}`, []string{"spec.sparkConf[" + k8s + "executor." + name + "]"}},
	} {
		l := launched(t, c.patches...)
		equalYAML(t, "driver", l.driver().SecurityContext, c.driver)
		equalYAML(t, "executor", l.template.Spec.Containers[0].SecurityContext, c.executor)
		equal(t, "warnings", l.warnedPaths(), c.warned)
	}
}

func TestPublishNotReadyAddressesKey(t *testing.T) {
	for value, want := range map[string]bool{"": true, "true": true, "false": false} {
		l := launched(t, confPatch(k8s+"driver.service.publishNotReadyAddresses", value))
		equal(t, value, child[*corev1.Service](t, l, "-driver-svc").Spec.PublishNotReadyAddresses, want)
	}
}

func TestVersionInAnImageName(t *testing.T) {
	for _, patch := range []string{`image: "spark:{{SPARK_VERSION}}"`, `image: null, ` + confPatch(imageKey, "spark:{{SPARK_VERSION}}")} {
		l := launched(t, patch)
		equal(t, patch, []string{l.driver().Image, l.executor().Image, l.Properties[imageKey]},
			[]string{"spark:4.1.2", "spark:4.1.2", "spark:4.1.2"})
	}
}
