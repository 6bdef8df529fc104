package spark

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// bothRoles applies the same fields to the driver and the executors.
func bothRoles(fields string) string { return "driver: {" + fields + "}, executor: {" + fields + "}" }

func TestProgram(t *testing.T) {
	const start = "driver --properties-file /opt/spark/conf/spark.properties "
	for name, c := range map[string]struct{ patch, args, kind, jars string }{
		"JVM": {`arguments: [--n, "5"], deps: {jars: [" a.jar "]}`, start + "--class org.example.Pi local:///opt/app/pi.jar --n 5",
			"java", "a.jar,local:///opt/app/pi.jar"},
		"manifest": {`mainClass: null, mainApplicationFile: "https://h/a.jar"`, start + "https://h/a.jar", "java", "https://h/a.jar"},
		"no file":  {`mainApplicationFile: spark-internal`, start + "--class org.example.Pi spark-internal", "java", "-"},
		"Python":   {python, start + "--class org.apache.spark.deploy.PythonRunner local:///opt/app/pi.py", "python", "-"},
		"R":        {`mainApplicationFile: "s3://b/a.R"`, start + "--class org.apache.spark.deploy.RRunner s3://b/a.R", "r", "-"},
	} {
		t.Run(name, func(t *testing.T) {
			l := launched(t, c.patch)
			equal(t, "args", l.driver().Args, strings.Fields(c.args))
			l.hasProperties(t, map[string]string{k8s + "resource.type": c.kind, "spark.jars": c.jars})
		})
	}
	l := launched(t, `proxyUser: etl, arguments: ["", " a\n'b' "]`)
	equal(t, "proxy user", l.driver().Args[:3], []string{"driver", "--proxy-user", "etl"})
	equal(t, "arguments", l.driver().Args[8:], []string{"", " a\n'b' "})
	equal(t, envUser, envValue(l.driver(), envUser), "etl")
}

func TestRemoteDependenciesPassThrough(t *testing.T) {
	const kafka = "org.apache.spark:spark-sql-kafka-0-10_2.13:4.1.2"
	l := launched(t, `mainApplicationFile: "s3a://b/app.jar", sparkConf: {spark.files: old},
		deps: {packages: ["`+kafka+`"], files: ["gs://b/a", "gs://b/*.csv"], archives: ["s3://b/env.tgz#env"]}`)
	l.hasProperties(t, map[string]string{
		"spark.jars.packages": kafka, "spark.jars": "s3a://b/app.jar", "spark.files": "gs://b/a,gs://b/*.csv",
		"spark.archives": "s3://b/env.tgz#env", "spark.jars.ivy": "/tmp/.ivy2", k8s + "submitInDriver": "true",
	})
}

func TestImageAndAccountPrecedence(t *testing.T) {
	const account = k8s + "authenticate.driver.serviceAccountName"
	for name, c := range map[string]struct{ patch, want string }{
		"spec": {`driver: {serviceAccount: a}`, "spark:4.1.2 spark:4.1.2 a a"},
		"role": {`executor: {image: own, serviceAccount: b}`, "spark:4.1.2 own  b"},
		"sparkConf": {`image: null, sparkConf: {` + imageKey + `: shared, ` + k8s + `driver.container.image: own, ` + account + `: a}`,
			"own shared a a"},
		"fields over sparkConf": {`driver: {serviceAccount: a}, sparkConf: {` + k8s + `driver.container.image: own, ` + account + `: b}`,
			"spark:4.1.2 spark:4.1.2 a a"},
		"template": {`image: null, driver: {image: d, serviceAccount: a},
			executor: {template: {spec: {serviceAccountName: t, containers: [{image: e}]}}}`, "d e a t"},
	} {
		t.Run(name, func(t *testing.T) {
			l := launched(t, c.patch)
			got := []string{l.driver().Image, l.executor().Image, l.Driver.Spec.ServiceAccountName, l.Executor.Spec.ServiceAccountName}
			equal(t, "images and accounts", strings.Join(got, " "), c.want)
			// Spark takes both from its configuration, whatever the template says.
			equal(t, "configured account", l.Properties[k8s+"authenticate.executor.serviceAccountName"], got[3])
			equal(t, "configured image", (&conf{values: l.Properties}).get(k8s+"executor.container.image", imageKey), got[1])
		})
	}
}

func TestFieldsApplyOverTheTemplate(t *testing.T) {
	l := launched(t, bothRoles(`
		template: {spec: {priority: 5, tolerations: [{key: t}], nodeSelector: {a: template, b: template, c: template},
			hostAliases: [{ip: 10.0.0.1, hostnames: [t]}],
			securityContext: {fsGroup: 1},
				containers: [{name: log, image: log},
					{name: primary, workingDir: /w, env: [{name: A, value: template}, {name: P, value: /t},
				{name: M, valueFrom: {resourceFieldRef: {containerName: primary, resource: limits.memory}}}]}]}},
		env: [{name: A, value: field}, {name: P, value: "$(P):/f"}], envVars: {A: conf}, tolerations: [{key: f}], nodeSelector: {c: role},
		hostAliases: [{ip: 10.0.0.1, hostnames: [f]}], podSecurityContext: {runAsNonRoot: true}, priorityClassName: high, hostNetwork: true,
		schedulerName: role, terminationGracePeriodSeconds: 90, sidecars: [{name: proxy, image: proxy}]`),
		`nodeSelector: {b: spec, c: spec}, sparkConf: {spark.kubernetes.scheduler.name: conf,
			spark.kubernetes.driver.podTemplateContainerName: primary, spark.kubernetes.executor.podTemplateContainerName: primary}`)
	for role, pod := range l.pods() {
		spec, container := pod.Spec, pod.Spec.Containers[0]
		name := "spark-kubernetes-" + strings.Fields(role)[0]
		equal(t, role, []string{container.Name, container.WorkingDir, spec.Containers[1].Name, spec.Containers[2].Name},
			[]string{name, "/w", "log", "proxy"})
		equalYAML(t, role, container.Env[:2],
			`[{name: A, value: field}, {name: M, valueFrom: {resourceFieldRef: {containerName: `+name+`, resource: limits.memory}}}]`)
		equal(t, role, envValue(container, "P"), "/t:/f")
		spec.Containers, spec.Volumes = nil, nil
		equalYAML(t, role, spec, `{restartPolicy: Never, tolerations: [{key: t}, {key: f}], nodeSelector: {a: template, b: spec, c: role},
			hostAliases: [{ip: 10.0.0.1, hostnames: [t, f]}],
			securityContext: {runAsNonRoot: true}, priorityClassName: high, hostNetwork: true,
			dnsPolicy: ClusterFirstWithHostNet, schedulerName: role, terminationGracePeriodSeconds: 90}`)
	}
	// Spark puts its configuration over the executor template, so that must agree.
	l.hasProperties(t, map[string]string{
		"spark.executorEnv.A": "-", k8s + "executor.node.selector.c": "role", k8s + "executor.scheduler.name": "role",
		k8s + "executor.terminationGracePeriodSeconds": "90s", k8s + "executor.podTemplateContainerName": ExecutorContainer,
	})
}

func TestExecutorEnvCanReferToWhatSparkAppends(t *testing.T) {
	l := launched(t, `executor: {envVars: {DIR: /logs, OTHER: a},
		env: [{name: LOG, value: "$(DIR)/$(SPARK_EXECUTOR_ID)"}, {name: SPARK_USER, value: etl}]}`)
	equalYAML(t, "template", l.template.Spec.Containers[0].Env, `[
		{name: SPARK_EXECUTOR_ID, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['spark-exec-id']"}}},
		{name: DIR, value: /logs}, {name: LOG, value: "$(DIR)/$(SPARK_EXECUTOR_ID)"}]`)
	l.hasProperties(t, map[string]string{"spark.executorEnv.OTHER": "a", "spark.executorEnv.SPARK_USER": "etl"})
}

func TestPodLabels(t *testing.T) {
	app := application(t, bothRoles(`
		labels: {tier: role, spark-role: fake, sparkoperator.k8s.io/app-name: fake, kueue.x-k8s.io/queue-name: other},
		annotations: {stoker-operator.github.io/workload: fake, kueue.x-k8s.io/podset-required-topology: rack},
		template: {metadata: {labels: {own: template, team: template, stoker-operator.github.io/grant: base}},
			spec: {schedulingGates: [{name: stoker-operator.github.io/quota}, {name: example.com/mine}]}}`),
		`sparkConf: {spark.kubernetes.driver.label.id: "{{APP_ID}}", spark.kubernetes.executor.label.id: "{{APP_ID}}",
			spark.kubernetes.executor.label.kueue.x-k8s.io/managed: "true"}`)
	app.Labels = map[string]string{
		"team": "app", "tier": "app", "kueue.x-k8s.io/queue-name": "main",
		"app.kubernetes.io/instance": "argo", "kustomize.toolkit.fluxcd.io/name": "flux", "app.kubernetes.io/instance-size": "kept",
		"applyset.kubernetes.io/part-of": "set",
	}
	l := launchOf(t, app, Options{}, Run{})
	for role, pod := range l.pods() {
		equal(t, role, pod.Labels, map[string]string{
			"own": "template", "team": "app", "tier": "role", "id": l.ApplicationID, "app.kubernetes.io/instance-size": "kept",
			"app.kubernetes.io/instance": "argo", "kustomize.toolkit.fluxcd.io/name": "flux",
			stoker.RoleLabel: strings.Fields(role)[0], stoker.ApplicationIDLabel: l.ApplicationID,
			appNameLabel: "pi", versionLabel: "4.1.2",
			stoker.AppNameLabel: "pi", stoker.SubmissionIDLabel: l.SubmissionID, stoker.LaunchedLabel: "true",
			stoker.OwnerKindLabel: "SparkApplication", stoker.OwnerNameLabel: "pi", stoker.OwnerUIDLabel: "6f1c",
		})
		equal(t, role, pod.Annotations, map[string]string{"kueue.x-k8s.io/podset-required-topology": "rack"})
		equalYAML(t, role, pod.Spec.SchedulingGates, `[{name: example.com/mine}]`)
	}
	l.hasProperties(t, map[string]string{
		k8s + "executor.label.kueue.x-k8s.io/managed": "-", k8s + "executor.label.spark-role": "-",
		k8s + "executor.annotation." + stoker.WorkloadAnnotation: "-", k8s + "executor.label." + stoker.AppNameLabel: "pi",
	})
	equal(t, "ApplySet's label is reported", slices.Contains(l.warnedPaths(), "metadata.labels[applyset.kubernetes.io/part-of]"), true)
	equal(t, "executor owners", len(l.template.OwnerReferences), 0)
}

func TestScratchVolumeKeepsItsFields(t *testing.T) {
	for _, source := range []string{`emptyDir: {medium: Memory, sizeLimit: 1Gi}`, `emptyDir: {medium: Memory}`, `csi: {driver: nvme}`} {
		volume := `{name: spark-local-dir-1, ` + source + `}`
		l := launched(t, `volumes: [`+volume+`]`, bothRoles(`volumeMounts: [{name: spark-local-dir-1, mountPath: /scratch}]`))
		equalYAML(t, "driver", l.Driver.Spec.Volumes[2:], "["+volume+"]")
		equalYAML(t, "executor template", l.template.Spec.Volumes, "["+volume+"]")
		equalYAML(t, "executor mounts", l.template.Spec.Containers[0].VolumeMounts, `[{name: spark-local-dir-1, mountPath: /scratch}]`)
		equal(t, envLocalDirs, envValue(l.driver(), envLocalDirs), "/scratch")
	}
	l := launched(t, `sparkConf: {spark.local.dir: "/a, /b", spark.kubernetes.local.dirs.tmpfs: "TRUE"}`)
	equalYAML(t, "tmpfs", l.Driver.Spec.Volumes[2:],
		`[{name: spark-local-dir-1, emptyDir: {medium: Memory}}, {name: spark-local-dir-2, emptyDir: {medium: Memory}}]`)
	equal(t, envLocalDirs, envValue(l.driver(), envLocalDirs), "/a,/b")
}

func TestAnyContainerCanMountAnyVolume(t *testing.T) {
	l := launched(t, `volumes: [{name: logs}, {name: seed}]`, bothRoles(`
		template: {spec: {volumes: [{name: own}]}}, volumeMounts: [{name: own, mountPath: /own}],
		sidecars: [{name: a, image: a, restartPolicy: Always, volumeMounts: [{name: logs, mountPath: /logs}]}],
		initContainers: [{name: b, image: b, volumeMounts: [{name: seed, mountPath: /seed}]}]`))
	for role, pod := range l.pods() {
		for _, name := range []string{"own", "logs", "seed"} {
			equal(t, role+" has "+name, volumeIndex(pod.Spec.Volumes, name) >= 0, true)
		}
	}
	equal(t, "warnings", l.Warnings, nil)
}

func TestOnDemandClaims(t *testing.T) {
	const driver, executor = k8s + "driver.volumes.persistentVolumeClaim.spark-local-dir-1.",
		k8s + "executor.volumes.persistentVolumeClaim.spark-local-dir-1."
	l := launched(t, `volumes: [{name: spark-local-dir-1, persistentVolumeClaim: {claimName: OnDemand}}]`,
		bothRoles(`volumeMounts: [{name: spark-local-dir-1, mountPath: /scratch}]`),
		`sparkConf: {`+driver+`options.storageClass: fast, `+driver+`options.sizeLimit: 10g, `+driver+`label.team: a, `+
			executor+`options.storageClass: fast, `+executor+`options.sizeLimit: 5Gi}`)
	claim := child[*corev1.PersistentVolumeClaim](t, l, "-driver-pvc-0")
	equalYAML(t, "claim", claim.Spec, `{accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 10Gi}}}`)
	equal(t, "label", claim.Labels["team"], "a")
	equal(t, "driver's claim", l.Driver.Spec.Volumes[2].PersistentVolumeClaim.ClaimName, claim.Name)

	equal(t, "objects", len(l.objects.Before), 3)
	equal(t, "the template leaves it to Spark", l.template.Spec.Volumes, nil)
	l.hasProperties(t, map[string]string{executor + "options.claimName": "OnDemand", executor + "mount.path": "/scratch"})
}

func TestSecretsAndConfDirectories(t *testing.T) {
	l := launched(t, `sparkConfigMap: files, hadoopConfigMap: site, imagePullSecrets: [registry]`, bothRoles(`
		secrets: [{name: gcp, path: /gcp, secretType: GCPServiceAccount}, {name: tls.example.com, path: /tls}],
		configMaps: [{name: settings, path: /settings}], envSecretKeyRefs: {PASS: {name: db, key: pass}}`))
	mounts := func(container corev1.Container) (paths []string) {
		for _, mount := range container.VolumeMounts {
			if !strings.HasPrefix(mount.Name, localDirPrefix) {
				paths = append(paths, mount.MountPath)
			}
		}
		return paths
	}
	all := []string{"/gcp", "/tls", "/settings", "/etc/spark/conf", "/etc/hadoop/conf"}
	equal(t, "driver", mounts(l.driver())[3:], all)
	equal(t, "executor", mounts(l.executor()), all)
	for _, container := range []corev1.Container{l.driver(), l.executor()} {
		equal(t, "env", []string{envValue(container, envConfDir), envValue(container, envHadoopConfDir),
			envValue(container, "GOOGLE_APPLICATION_CREDENTIALS")},
			[]string{"/etc/spark/conf", "/etc/hadoop/conf", "/gcp/key.json"})
		equalYAML(t, "secret key", container.Env[envIndex(container.Env, "PASS")].ValueFrom.SecretKeyRef, `{name: db, key: pass}`)
	}

	// Each thing reaches an executor once: through the template, or through Spark.
	equal(t, "template", mounts(l.template.Spec.Containers[0]), all[1:])
	equal(t, "template's pull secrets", l.template.Spec.ImagePullSecrets, nil)
	l.hasProperties(t, map[string]string{
		k8s + "executor.secrets.gcp": "/gcp", k8s + "executor.secrets.tls.example.com": "-", pullSecretsKey: "registry",
		k8s + "executor.secretKeyRef.PASS": "db:pass", "spark.executorEnv.SPARK_CONF_DIR": "/etc/spark/conf",
	})
}

func TestHadoopAndKerberosKeys(t *testing.T) {
	l := launched(t, `sparkConf: {spark.kubernetes.hadoop.configMapName: site, spark.kubernetes.kerberos.krb5.configMapName: krb,
		spark.kubernetes.kerberos.tokenSecret.name: tokens, spark.kubernetes.kerberos.tokenSecret.itemKey: hdfs}`)
	equalYAML(t, "mounts", l.driver().VolumeMounts[2:5], `[{name: hadoop-properties, mountPath: /opt/hadoop/conf},
		{name: krb5-file, mountPath: /etc/krb5.conf, subPath: krb5.conf},
		{name: hadoop-secret, mountPath: /mnt/secrets/hadoop-credentials}]`)
	equal(t, envHadoopToken, envValue(l.driver(), envHadoopToken), "/mnt/secrets/hadoop-credentials/hdfs")
	l.hasProperties(t, map[string]string{k8s + "executor.hadoopConfigMapName": "site"})
}

func TestArbitraryUIDGetsAPasswdEntry(t *testing.T) {
	for fields, want := range map[string]bool{
		``:                                    false,
		`securityContext: {runAsUser: 185}`:   false,
		`securityContext: {runAsUser: 54321}`: true,
		`template: {spec: {securityContext: {runAsUser: 54321}}}`:                              true,
		`podSecurityContext: {runAsUser: 54321}, securityContext: {runAsUser: 0}`:              false,
		`podSecurityContext: {runAsUser: 54321}, configMaps: [{name: own, path: /etc/passwd}]`: false,
	} {
		for role, pod := range launched(t, bothRoles(fields)).pods() {
			equal(t, role+" with "+fields, len(pod.Spec.InitContainers) == 1, want)
			if want {
				spark, writer := pod.Spec.Containers[0], pod.Spec.InitContainers[0]
				equal(t, "resources", writer.Resources, spark.Resources)
				equal(t, "security context", writer.SecurityContext, spark.SecurityContext)
				equalYAML(t, "mount", spark.VolumeMounts[len(spark.VolumeMounts)-1],
					`{name: stoker-passwd, mountPath: /etc/passwd, subPath: passwd, readOnly: true}`)
			}
		}
	}
	// The kubelet would expand these in a command.
	equal(t, "script has $( or $$", strings.Contains(passwdScript, "$(") || strings.Contains(passwdScript, "$$"), false)
}

func TestPasswdScript(t *testing.T) {
	uid := strconv.Itoa(os.Getuid())
	other, own := "other:x:9"+uid+":"+uid+"::/:/bin/sh", "me:x:"+uid+":7::/home/me:/bin/sh\n"
	added := "\nspark-" + uid + ":x:" + uid + ":" + strconv.Itoa(os.Getgid()) + ":Spark:/tmp:/bin/false\n"
	for image, want := range map[string]string{other + "\n": other + added, other: other + added, other + "\n" + own: other + "\n" + own,
		own: own} {
		from, to := filepath.Join(t.TempDir(), "from"), filepath.Join(t.TempDir(), "to")
		if err := os.WriteFile(from, []byte(image), 0o600); err != nil {
			t.Fatal(err)
		}
		if output, err := exec.Command("bash", "-c", passwdScript, passwdName, from, to).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		got, err := os.ReadFile(to)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "passwd", string(got), want)
	}
}

func TestSparkContainer(t *testing.T) {
	sidecar := corev1.Container{Name: "istio-proxy"}
	for want, containers := range map[string][]corev1.Container{
		DriverContainer: {sidecar, {Name: DriverContainer}},
		"primary":       {sidecar, {Name: "primary", Env: []corev1.EnvVar{{Name: envBindAddress}}}},
		"executor":      {sidecar, {Name: "executor"}},
		"istio-proxy":   {sidecar},
		"":              nil,
	} {
		equal(t, "container", SparkContainer(&corev1.Pod{Spec: corev1.PodSpec{Containers: containers}}), want)
	}
}

func TestEveryObjectIsOwnedAndLabelled(t *testing.T) {
	app := application(t, `driverPodDisruptionBudget: true, batchScheduler: volcano, monitoring: {prometheus: {jmxExporterJar: /a.jar}},
		driver: {serviceLabels: {sparkoperator.k8s.io/app-name: other}},
			sparkUIOptions: {serviceLabels: {sparkoperator.k8s.io/submission-id: other}}`)
	l := launchOf(t, app, everyOption, Run{Number: 2})
	equal(t, "children", len(l.children()), 7)
	for _, object := range append(l.children(), l.objects.Driver) {
		labels, selected := object.GetLabels(), stoker.CreatedLabel
		if _, isPod := object.(*corev1.Pod); isPod {
			selected = stoker.LaunchedLabel
		}
		equal(t, object.GetName(),
			[]string{object.GetNamespace(), labels[stoker.AppNameLabel], labels[stoker.SubmissionIDLabel], labels[stoker.OwnerUIDLabel],
				labels[selected]},
			[]string{"jobs", "pi", SubmissionID(app.UID, 2), "6f1c", "true"})
		equal(t, object.GetName()+" is controlled", metav1.IsControlledBy(object, app), true)
	}
}

func TestRenderLeavesThePlanAlone(t *testing.T) {
	l := launched(t)
	edited, err := l.Render(func(template *corev1.PodTemplateSpec) { template.Labels["edited"] = "yes" })
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "edit is serialised", strings.Contains(edited.Before[0].(*corev1.ConfigMap).Data[ExecutorTemplateKey], `"edited":"yes"`), true)
	for _, object := range append(edited.Before, edited.Driver) {
		object.GetLabels()["edited"] = "yes"
	}
	again, err := l.Render(nil)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "second rendering", again, launched(t).objects)
}

func TestADriverOnTheHostNetworkClaimsOnlyThePortsThatItListensOn(t *testing.T) {
	const own = `sparkConf: {spark.driver.port: "31000", spark.driver.blockManager.port: "31001", spark.ui.port: "31002"}`
	const host = `driver: {hostNetwork: true}`
	for _, c := range []struct {
		patches []string
		want    []int32
	}{
		{[]string{own}, []int32{31000, 31001, 31002, 15002}},
		{[]string{own, host}, []int32{31000, 31001, 31002}},
		{[]string{own, `driver: {template: {spec: {hostNetwork: true}}}`, confPatch("spark.ui.enabled", "False")}, []int32{31000, 31001}},
		{[]string{own, host, confPatch(connectPortKey, "31003")}, []int32{31000, 31001, 31002, 31003}},
		{[]string{own, host, `mainClass: ` + connectServerClass}, []int32{31000, 31001, 31002, 15002}},
		{[]string{own, host, confPatch(pluginsKey, "org.apache.spark.sql.connect.SparkConnectPlugin")},
			[]int32{31000, 31001, 31002, 15002}},
	} {
		var ports []int32
		for _, port := range launched(t, c.patches...).driver().Ports {
			ports = append(ports, port.ContainerPort)
		}
		equal(t, strings.Join(c.patches[1:], ", "), ports, c.want)
	}
}

func TestVolumeSlipsThatKubeflowLetsPass(t *testing.T) {
	l := launched(t, `volumes: [{name: data, emptyDir: {}}, {name: data, hostPath: {path: /later}}],
		executor: {volumeMounts: [{name: gone, mountPath: /a}, {name: data, mountPath: /data}, {name: gone, mountPath: /b}]}`)
	equal(t, "warnings", l.warnedPaths(), []string{"spec.volumes[1]", "spec.executor.volumeMounts[0]"})
	equalYAML(t, "volume", l.template.Spec.Volumes[0], `{name: data, hostPath: {path: /later}}`)
	mounts := l.template.Spec.Containers[0].VolumeMounts
	equal(t, "mounts", []string{mounts[0].Name, mounts[1].Name}, []string{"data", localDirPrefix + "1"})
	equal(t, "number of mounts", len(mounts), 2)
}
