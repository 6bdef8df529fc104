package spark

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/magiconair/properties"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"512m": 512, "512M": 512, "512mb": 512, "512Mi": 512, "512MiB": 512, "512": 512, " 2 g ": 2048, "2G": 2048, "2Gi": 2048,
		"1.5Gi": 1536, "1536k": 1, "1048576b": 1, "1t": 1 << 20, "1p": maxSize, "010m": 10, "0": 0,
		"": -1, "g": -1, "-1g": -1, "1e3": -1, "2x": -1, "1.g": -1, "2ib": -1, "2p": -1, "99999999999999999999g": -1,
	} {
		got, err := parseSize(text, mebibyte)
		if err != nil {
			got = -1
		}
		equal(t, text, got, want)
	}
}

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"1g", " 1.5 GiB", "2048", "1e999999999", "0.000000001p", strings.Repeat("9", 5000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := parseSize(text, mebibyte)
		if err != nil {
			return
		}
		equal(t, "in range", size >= 0 && size <= maxSize, true)
		quantity := sizeQuantity(size)
		for _, spelling := range []string{formatSize(size), quantity.String(), strings.ToUpper(text)} {
			again, err := parseSize(spelling, mebibyte)
			if err != nil || again != size {
				t.Errorf("%q is %d, but %q is %d (%v)", text, size, spelling, again, err)
			}
		}
	})
}

// readProperties reads a file with another's parser.
func readProperties(t *testing.T, file string) map[string]string {
	t.Helper()
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(file))
	if err != nil {
		t.Fatalf("%v in %q", err, file)
	}
	return loaded.Map()
}

// storable says whether the API server could hold the text. The parser above cannot tell U+FFFD from bad UTF-8.
func storable(texts ...string) bool {
	return !strings.ContainsRune(strings.Join(texts, " "), utf8.RuneError)
}

func FuzzProperties(f *testing.F) {
	f.Add("spark.a", "b")
	f.Add("#a b=c:d\\", "  x\nspark.master=local\r\t\f\\")
	f.Add("!日本", "😀 ${a} \\u0041 \x00\u0085")
	f.Add("a", "=:")
	f.Fuzz(func(t *testing.T, key, value string) {
		if key == "" || !storable(key, value) {
			return
		}
		values := map[string]string{"first": "1", key: value, "~last": ""}
		equal(t, "round trip", readProperties(t, EncodeProperties(values)), values)
	})
}

// FuzzConf checks that any property is refused, or leaves sound pods and is never dropped in silence.
func FuzzConf(f *testing.F) {
	for _, key := range []string{
		"spark.a b", "other", "spark.driver.memory", "spark.executor.cores", "spark.ui.port", "spark.driver.port", "spark.local.dir",
		"spark.jars.packages",
		"spark.executor.resource.gpu.amount", "spark.executorEnv.A", instancesKey, overheadFactorKey, pullSecretsKey, driverPodNameKey,
		k8s + "driver.request.cores", k8s + "executor.limit.cores", k8s + "driver.label.a", k8s + "executor.annotation.",
		k8s + "node.selector.a",
		k8s + "executor.secrets.a", k8s + "driver.secretKeyRef.A", k8s + "driver.volumes.emptyDir.a.mount.path", k8s + "driver.volumes.",
		k8s + "executor.volumes.emptyDir.a.options.sizeLimit", k8s + "executor.terminationGracePeriodSeconds", k8s + "driver.master",
	} {
		for _, value := range []string{"2", "/a", "a:b", "1e-999999999", " \n"} {
			f.Add(key, value)
		}
	}
	base := application(f)
	f.Fuzz(func(t *testing.T, key, value string) {
		if !storable(key, value) {
			return
		}
		app := base.DeepCopy()
		app.Spec.SparkConf = map[string]string{key: value}
		l, ok := checkSound(t, app)
		if !ok {
			return
		}
		read := readProperties(t, l.objects.Before[0].(*corev1.ConfigMap).Data[PropertiesKey])
		equal(t, "properties", read, l.Properties)
		if _, kept := read[key]; !kept && len(l.Warnings) == 0 && strings.TrimSpace(value) != "" &&
			!strings.HasSuffix(key, "podTemplateContainerName") &&
			!strings.Contains(key, ".secrets.") {
			t.Errorf("%q was dropped in silence", key)
		}
	})
}

func FuzzNames(f *testing.F) {
	for _, seed := range []string{"a", "7", "1.2.3", "etl.daily-2", strings.Repeat("a", 63), strings.Repeat("a-", 31) + "a",
		strings.Repeat("a", 64), "A_b", ""} {
		f.Add(seed, int32(0))
	}
	f.Add("pi", int32(math.MaxInt32))
	base := application(f, `driverPodDisruptionBudget: true, batchScheduler: coscheduler,
		monitoring: {prometheus: {jmxExporterJar: /a.jar}},
		driverIngressOptions: [{servicePort: 65535, servicePortName: a, ingressURLFormat: example.com}]`)
	f.Fuzz(func(t *testing.T, name string, run int32) {
		app := base.DeepCopy()
		app.Name = name
		l, accepted := checkSound(t, app)
		equal(t, "accepted", accepted, len(name) <= 63 && len(validation.IsDNS1123Subdomain(name)) == 0)
		if !accepted {
			return
		}
		equal(t, "driver", l.Driver.Name, name+"-driver")
		equal(t, "dots in executor names", strings.Contains(l.Properties[k8s+"executor.podNamePrefix"], "."), false)
		for _, object := range l.children() {
			equal(t, object.GetName(), validation.IsDNS1123Subdomain(object.GetName()), nil)
			if _, isService := object.(*corev1.Service); isService {
				equal(t, object.GetName(), validation.IsDNS1035Label(object.GetName()), nil)
			}
		}
		equal(t, "the next attempt has the same ID", SubmissionID(app.UID, run) == SubmissionID(app.UID, run+1), false)
	})
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{
		`{}`, `null`, `[]`, `"a"`, `{"spec": null}`, `{"spec": {"containers": [null]}}`, `{"spec": {"containers": "a"}}`,
		`{"spec": {"containers": [{"name": "a", "env": [{"name": "A"}, {"name": "A", "value": "$(A)"}]}, {"name": "b", "image": "b"}]}}`,
		`{"spec": {"containers": [{"resources": {"limits": {"cpu": "1e-999999999", "memory": 1e999999999}}}]}}`,
		`{"spec": {"initContainers": [{"name": "a", "image": "a", "resources": {"requests": {"cpu": "9e99"}}}]}}`,
		`{"spec": {"priority": 99999999999, "volumes": [{"name": "spark-local-dir-1"}]}, "metadata": {"creationTimestamp": 1}}`,
		`{"spec": {"volumes": [{"name": "a"}, {"name": "a"}, {}]}}`,
		`{"spec": {"containers": [{"volumeMounts": [{"name": "a", "mountPath": "/a"}, {"name": "a", "mountPath": "/a"}]}],
			"volumes": [{"name": "a"}]}}`,
	} {
		f.Add([]byte(seed))
	}
	base := application(f, `batchScheduler: volcano`)
	f.Fuzz(func(t *testing.T, raw []byte) {
		app := base.DeepCopy()
		app.Spec.Driver.Template, app.Spec.Executor.Template = &stoker.PodTemplate{Raw: raw}, &stoker.PodTemplate{Raw: raw}
		if l, ok := checkSound(t, app); ok {
			written, _ := json.Marshal(l.template.Spec)
			_, report := (&stoker.PodTemplate{Raw: []byte(`{"spec":` + string(written) + `}`)}).Parse()
			equal(t, "the written template parses", report, stoker.DecodeReport{})
		}
	})
}

// checkSound checks what must hold for any input: Resolve is pure, and either refuses by path or gives consistent pods.
func checkSound(t *testing.T, app *v1beta2.SparkApplication) (launch, bool) {
	t.Helper()
	original := app.DeepCopy()
	plan, errs := Resolve(app, everyOption, Run{Queued: true})
	equal(t, "the application", app, original)
	if plan == nil {
		equal(t, "has a reason", len(errs) > 0, true)
		for _, err := range errs {
			equal(t, "names a field: "+err.Error(), strings.HasPrefix(err.Field, "spec") || err.Field == "metadata.name", true)
		}
		return launch{}, false
	}
	l, again := launchOf(t, app, everyOption, Run{Queued: true}), launchOf(t, app, everyOption, Run{Queued: true})
	equal(t, "objects of a second pass", again.objects, l.objects)
	equal(t, "warnings of a second pass", again.Warnings, l.Warnings)

	for role, pod := range l.pods() {
		seen := sets.New[string]()
		once := func(kind, name string) {
			equal(t, role+" repeats "+kind+" "+name, seen.Has(kind+name), false)
			seen.Insert(kind + name)
		}
		for key, value := range pod.Labels {
			equal(t, key, append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...), nil)
		}
		for _, volume := range pod.Spec.Volumes {
			equal(t, volume.Name, validation.IsDNS1123Label(volume.Name), nil)
			once("volume", volume.Name)
		}
		for _, mount := range pod.Spec.Containers[0].VolumeMounts {
			equal(t, role+" has the volume "+mount.Name, seen.Has("volume"+mount.Name), true)
			once("mount", mount.MountPath)
		}
		for _, env := range pod.Spec.Containers[0].Env {
			once("variable", env.Name)
		}
	}
	return l, true
}

// A policy is its author's input, so one that is not valid must name a field, and a valid one must not fail a plain job.
func FuzzPolicy(f *testing.F) {
	for _, seed := range []string{
		`{"defaults":{"queue":"a","sparkConf":{"spark.executor.memory":"2g"}}}`,
		`{"defaults":{"executorTemplate":{"spec":{"containers":[{"name":"spark","env":[{"name":"A"}]}]}}}}`,
		`{"defaults":{"driverTemplate":{"spec":{"containers":7}}},"enforced":{"sparkConf":{"spark.ui.port":"x"}}}`,
		`{"enforced":{"sparkConf":{"spark.executor.cores":"2"}}}`,
	} {
		f.Add(seed)
	}
	base := application(f)
	f.Fuzz(func(t *testing.T, text string) {
		checked := &policyv1alpha1.SparkPolicy{}
		if checked.Name = "team"; !storable(text) || json.Unmarshal([]byte(text), &checked.Spec.PolicyRules) != nil {
			return
		}
		checked.Spec.Limits = stoker.PolicyLimits{} // These are there to fail jobs.
		errs := ValidatePolicy(checked)
		for _, err := range errs {
			equal(t, "names a field: "+err.Error(), strings.HasPrefix(err.Field, "spec"), true)
		}
		if len(errs) == 0 {
			run := Run{Queued: true, Policies: []stoker.AppliedPolicy{{Name: checked.Name, PolicyRules: checked.Spec.PolicyRules}}}
			_, errs = Resolve(base, Options{}, run)
			equal(t, "errors under a valid policy", errs, nil)
		}
	})
}
