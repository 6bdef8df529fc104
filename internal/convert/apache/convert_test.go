package apache

import (
	"encoding/json"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/spark"
)

func jsonOf(t testing.TB, text string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func testdata(t testing.TB, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return jsonOf(t, string(text))
}

func convertSpec(t *testing.T, fields string) (*Conversion, field.ErrorList) {
	t.Helper()
	return Convert(jsonOf(t, "{metadata: {name: job}, spec: {"+fields+"}}"))
}

func mustConvert(t *testing.T, fields string) *Conversion {
	t.Helper()
	conversion, errs := convertSpec(t, fields)
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	return conversion
}

func warnedPaths(c *Conversion) []string {
	paths := []string{}
	for _, warning := range c.Warnings {
		paths = append(paths, warning.Path)
	}
	return paths
}

func TestEverythingThatHasAnEquivalent(t *testing.T) {
	g := NewWithT(t)
	conversion, errs := Convert(testdata(t, "everything.yaml"))
	g.Expect(errs).To(BeEmpty())
	g.Expect(conversion.Warnings).To(BeEmpty())
	g.Expect(conversion.UnknownFields).To(BeEmpty())
	g.Expect(json.Marshal(append(conversion.Dependents, conversion.Application))).To(MatchJSON(testdata(t, "everything-converted.yaml")))

	plan, errs := spark.Resolve(conversion.Application, spark.Options{}, spark.Run{Queued: true})
	g.Expect(errs).To(BeEmpty())
	g.Expect(plan.Warnings).To(ConsistOf(HaveField("Message", ContainSubstring("native sidecar"))))
	g.Expect(conversion.Origin(plan.Warnings[0].Path)).To(Equal("spec.driverSpec.podTemplateSpec.spec.containers[1]"))
	g.Expect(plan.Executor.Spec.Containers[0].Image).To(Equal("spark:4.1.2-gpu"))
	for label, value := range conversion.Dependents[1].(*corev1.Service).Spec.Selector {
		g.Expect(plan.Driver.Labels).To(HaveKeyWithValue(label, value))
	}
}

func TestProgram(t *testing.T) {
	type program struct{ file, class, pyFiles string }
	for fields, want := range map[string]program{
		"mainClass: a.B":   {"spark-internal", "a.B", ""},
		"pyFiles: a.py":    {"a.py", "", ""},
		"sparkRFiles: a.R": {"a.R", "", ""},
		"mainClass: " + pythonRunner + ", pyFiles: 'a.py, b.py,c.zip'":  {"a.py", "", "b.py,c.zip"},
		"pyFiles: 'a.py,b.py', sparkConf: {spark.submit.pyFiles: c.py}": {"a.py", "", "c.py"},
		"mainClass: a.B, jars: a.jar, pyFiles: a.py":                    {"a.jar", "a.B", ""},
	} {
		spec := mustConvert(t, fields).Application.Spec
		got := program{*spec.MainApplicationFile, ptr.Deref(spec.MainClass, ""), spec.SparkConf["spark.submit.pyFiles"]}
		NewWithT(t).Expect(got).To(Equal(want), fields)
	}
}

func TestRestarts(t *testing.T) {
	for config, want := range map[string]string{
		"maxRestartAttempts: 9": "{}",
		"restartPolicy: OnFailure, maxRestartAttempts: 5, maxRestartOnFailure: 2, restartBackoffMillis: 0": `{type: OnFailure,
			onFailureRetries: 2, onFailureRetryInterval: 1, onSubmissionFailureRetries: 2, onSubmissionFailureRetryInterval: 1}`,
		"restartPolicy: OnFailure, maxRestartOnSchedulingFailure: 0, maxRestartOnFailure: 9, restartBackoffMillisForFailure: 1500": `{
			type: OnFailure, onFailureRetries: 3, onFailureRetryInterval: 2, ` +
			`onSubmissionFailureRetries: 0, onSubmissionFailureRetryInterval: 2}`,
		"restartPolicy: OnInfrastructureFailure, restartBackoffMillisForSchedulingFailure: 9223372036854775807": `{type: OnFailure,
			onSubmissionFailureRetries: 3, onSubmissionFailureRetryInterval: 2147483647}`,
		"restartPolicy: Always": `{type: OnFailure,
			onFailureRetries: 3, onFailureRetryInterval: 30, onSubmissionFailureRetries: 3, onSubmissionFailureRetryInterval: 30}`,
		"restartPolicy: Always, maxRestartAttempts: 9223372036854775807": `{type: Always,
			onFailureRetryInterval: 30, onSubmissionFailureRetryInterval: 30}`,
	} {
		policy := mustConvert(t, "applicationTolerations: {restartConfig: {"+config+"}}").Application.Spec.RestartPolicy
		NewWithT(t).Expect(json.Marshal(policy)).To(MatchJSON(jsonOf(t, want)), config)
	}
}

func TestWhatHasNoEquivalentIsReportedByItsPath(t *testing.T) {
	g := NewWithT(t)
	conversion := mustConvert(t, `jars: "a.jar,b.jar", pyFiles: a.py, files: a.txt, typo: 1,
		sparkConf: {spark.kubernetes.namespace: other, spark.jars: c.jar},
		driverSpec: {podTemplateSpec: {spec: {nodeSelectors: {}}}},
		applicationTolerations: {
			restartConfig: {restartPolicy: Always, restartCounterResetMillis: 0}, instanceConfig: {minExecutors: 1},
			applicationTimeoutConfig: {driverReadyTimeoutMillis: 1, executorStartTimeoutMillis: 1, forceTerminationGracePeriodMillis: 1,
				terminationRequeuePeriodMillis: 1},
			resourceRetainPolicy: OnFailure, resourceRetainDurationMillis: 0}`)
	const tolerations, timeouts = "spec.applicationTolerations.", "spec.applicationTolerations.applicationTimeoutConfig."
	g.Expect(warnedPaths(conversion)).To(ConsistOf(
		"spec.jars", "spec.pyFiles", "spec.files", "spec.sparkConf[spark.kubernetes.namespace]",
		tolerations+"restartConfig.restartPolicy", tolerations+"restartConfig.restartCounterResetMillis", tolerations+"instanceConfig",
		tolerations+"resourceRetainPolicy", tolerations+"resourceRetainDurationMillis",
		timeouts+"driverReadyTimeoutMillis", timeouts+"executorStartTimeoutMillis", timeouts+"forceTerminationGracePeriodMillis",
		timeouts+"terminationRequeuePeriodMillis"))
	g.Expect(conversion.UnknownFields).To(ConsistOf("spec.typo", "spec.driverSpec.podTemplateSpec.spec.nodeSelectors"))
}

func TestRefusals(t *testing.T) {
	const service = "serviceMetadata: {name: ui}, serviceSpec: {ports: [{port: 80}]}"
	for fields, path := range map[string]string{
		"deploymentMode: ClientMode":                     "spec.deploymentMode",
		"sparkConf: {spark.executor.instances: 2}":       "spec.sparkConf[spark.executor.instances]",
		"sparkConf: {spark.master.url.prefix: 'own://'}": "spec.sparkConf[spark.master.url.prefix]",
		"sparkConf: {spark.master: 'spark://a:7077'}":    "spec.sparkConf[spark.master]",
		"jars: [a.jar]":                    "spec.jars",
		"configMapSpecs: [{data: {a: b}}]": "spec.configMapSpecs[0].name",

		"driverServiceIngressList: [{serviceMetadata: {name: ui}}]":        "spec.driverServiceIngressList[0].serviceSpec.ports",
		"driverServiceIngressList: [{}]":                                   "spec.driverServiceIngressList[0].serviceMetadata.name",
		"driverHttpRouteList: [{" + service + "}]":                         "spec.driverHttpRouteList[0].httpRouteSpec.parentRefs",
		"applicationTolerations: {restartConfig: {restartPolicy: always}}": "spec.applicationTolerations.restartConfig.restartPolicy",
		"applicationTolerations: {resourceRetainPolicy: Forever}":          "spec.applicationTolerations.resourceRetainPolicy",
	} {
		_, errs := convertSpec(t, fields)
		NewWithT(t).Expect(errs).To(ConsistOf(HaveField("Field", path)), fields)
	}
}

// FuzzConvert checks that any manifest is refused, or gives objects that can be stored and an application that can be planned or refused.
func FuzzConvert(f *testing.F) {
	f.Add(testdata(f, "everything.yaml"))
	for _, seed := range []string{
		``, `null`, `[]`, `{"spec": 1}`, `{"spec": null, "metadata": {"labels": {"a": 1}}}`,
		`{"spec": {"jars": ",", "driverArgs": [null]}}`,
		`{"spec": {"driverHttpRouteList": [null], "driverSpec": {"podTemplateSpec": {"spec": {"containers": [null]}}}}}`,
		`{"spec": {"applicationTolerations": {"restartConfig": {"restartPolicy": "Always", "maxRestartAttempts": -1,
			"restartBackoffMillis": -9223372036854775808}, "ttlAfterStopMillis": 9223372036854775807}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, manifest []byte) {
		conversion, errs := Convert(manifest)
		if len(errs) > 0 {
			return
		}
		g := NewWithT(t)
		g.Expect(json.Marshal(conversion.Dependents)).Error().NotTo(HaveOccurred())
		encoded, err := json.Marshal(conversion.Application)
		g.Expect(err).NotTo(HaveOccurred())
		var stored v1beta2.SparkApplication
		g.Expect(json.Unmarshal(encoded, &stored)).To(Succeed())
		policy := stored.Spec.RestartPolicy
		g.Expect(ptr.Deref(policy.OnFailureRetries, 0)).To(BeNumerically(">=", 0))
		for _, seconds := range []*int64{policy.OnFailureRetryInterval, stored.Spec.TimeToLiveSeconds, stored.Spec.StartDeadlineSeconds} {
			g.Expect(ptr.Deref(seconds, 1)).To(BeNumerically(">=", 1))
		}
		plan, errs := spark.Resolve(&stored, spark.Options{}, spark.Run{Queued: true})
		g.Expect(plan == nil).To(Equal(len(errs) > 0))
	})
}
