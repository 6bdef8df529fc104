package spark

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

func TestASparkConfigMapMayHoldDefaults(t *testing.T) {
	const fields = `driver: {securityContext: {runAsUser: 185}, initContainers: [{name: fetch, image: fetch}],
		sidecars: [{name: proxy, image: proxy, restartPolicy: Always, resources: {requests: {cpu: 1}}}]}`
	plain, l := launched(t, fields), launched(t, fields, `sparkConfigMap: files`)
	equal(t, "init containers without the ConfigMap", len(plain.Driver.Spec.InitContainers), 2)
	equal(t, "init containers of executors", l.Executor.Spec.InitContainers, nil)

	spark, joiner := l.driver(), l.Driver.Spec.InitContainers[2]
	read := spark.Args[slices.Index(spark.Args, "--properties-file")+1]
	equal(t, "files", joiner.Command[4:], []string{"/opt/spark/conf/spark.properties", read})
	equal(t, "conf directory", envValue(joiner, envConfDir), "/etc/spark/conf")
	equal(t, "mounts", joiner.VolumeMounts, spark.VolumeMounts)
	equal(t, "security context", joiner.SecurityContext, spark.SecurityContext)
	l.hasProperties(t, map[string]string{"spark.ui.port": "4040", "spark.submit.pyFiles": "-", connectPortKey: "-"})

	requests := func(pod *corev1.Pod) corev1.ResourceList {
		return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	}
	equal(t, "requests", requests(l.Driver), requests(plain.Driver))
	equal(t, "init containers in the Workload", l.PodSets()[0].Template.Spec.InitContainers, plain.Driver.Spec.InitContainers)
}

func TestDefaultsScript(t *testing.T) {
	// The kubelet would expand these in a command.
	equal(t, "script has $( or $$", strings.Contains(defaultsScript, "$(") || strings.Contains(defaultsScript, "$$"), false)

	own := map[string]string{"spark.a": "spec", "spark.b": "é $HOME \\"}
	for name, c := range map[string]struct {
		defaults, logged string
		added            map[string]string
	}{
		"no file":          {},
		"spaces and CRLF":  {"# spark.b 1\r\n  spark.a  file\r\nspark.c\tx y\r\n", "spark.a", map[string]string{"spark.c": "x y"}},
		"no last newline":  {"spark.c=1\nspark.b:2", "spark.b", map[string]string{"spark.c": "1"}},
		"a continued line": {"spark.c=1\\", "", map[string]string{"spark.c": "1"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			defaults, from, to := filepath.Join(dir, "spark-defaults.conf"), filepath.Join(dir, "from"), filepath.Join(dir, "to")
			for file, content := range map[string]string{from: EncodeProperties(own), defaults: c.defaults} {
				if content == "" {
					continue
				}
				if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			script := exec.Command("bash", "-c", defaultsScript, defaultsName, from, to)
			script.Env = append(os.Environ(), envConfDir+"="+dir)
			output, err := script.CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			got, err := os.ReadFile(to)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, "properties", readProperties(t, string(got)), merged(c.added, own))
			equal(t, "log", strings.TrimSuffix(string(output), " in "+defaults+" is ignored: the spec or Stoker sets it\n"), c.logged)
		})
	}
}
