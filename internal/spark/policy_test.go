package spark

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/internal/policy"
)

func policyWith(t *testing.T, spec string) *policyv1alpha1.SparkPolicy {
	t.Helper()
	checked := &policyv1alpha1.SparkPolicy{}
	if err := json.Unmarshal(toJSON(t, "{metadata: {name: ads}, spec: {"+spec+"}}"), checked); err != nil {
		t.Fatal(err)
	}
	return checked
}

func under(t *testing.T, spec string) Run {
	t.Helper()
	set, problem := policy.Select([]policyv1alpha1.SparkPolicy{*policyWith(t, spec)}, nil, ValidatePolicy)
	if problem != nil {
		t.Fatal(problem.Message)
	}
	return Run{Queued: true, Policies: set}
}

func fieldsOf(errs field.ErrorList) (paths []string) {
	for _, err := range errs {
		paths = append(paths, err.Field)
	}
	return paths
}

const defaults = `defaults: {image: "team:1", serviceAccount: team, sparkConf: {
	spark.executor.memory: 2g, spark.executor.memoryOverhead: 1g, spark.executor.instances: "4", spark.eventLog.enabled: "true",
	spark.kubernetes.executor.request.cores: 500m, spark.kubernetes.container.image.pullPolicy: Always}}`

func TestDefaultsLieBelowEverySpelling(t *testing.T) {
	const executorKey = k8s + "executor.container.image"
	for _, c := range []struct{ patch, key, want string }{
		{"image: null", executorKey, "team:1"},
		{"", executorKey, "spark:4.1.2"},
		{"image: null, sparkConf: {spark.kubernetes.container.image: own}", imageKey, "own"},
		{"image: null, executor: {template: {spec: {containers: [{image: own}]}}}", executorKey, "own"},
		{"", k8s + "authenticate.executor.serviceAccountName", "team"},
		{"driver: {serviceAccount: own}", k8s + "authenticate.executor.serviceAccountName", "own"},
		{"executor: {template: {spec: {serviceAccountName: own}}}", k8s + "authenticate.executor.serviceAccountName", "own"},
		{"", "spark.executor.memory", "2048m"},
		{"executor: {memory: 3g}", "spark.executor.memory", "3072m"},
		{"sparkConf: {spark.executor.memory: 3g}", "spark.executor.memory", "3072m"},
		{`memoryOverheadFactor: "0.2"`, "spark.executor.memoryOverhead", ""},
		{"executor: {cores: 2}", k8s + "executor.request.cores", ""},
		{"imagePullPolicy: Never", pullPolicyKey, "Never"},
		{"dynamicAllocation: {enabled: true, maxExecutors: 2}", instancesKey, ""},
		{`sparkConf: {spark.eventLog.enabled: "false"}`, "spark.eventLog.enabled", "false"},
	} {
		l := launchOf(t, application(t, c.patch), Options{}, under(t, defaults))
		if got := l.Properties[c.key]; got != c.want || len(l.Warnings) > 0 {
			t.Errorf("with %s: %s is %q, want %q; warnings: %v", c.patch, c.key, got, c.want, l.Warnings)
		}
	}
}

func TestAFixedNumberOfExecutorsBeatsDefaultDynamicAllocation(t *testing.T) {
	g, run := NewWithT(t), under(t, `defaults: {sparkConf: {spark.dynamicAllocation.enabled: "true"}}, limits: {maxExecutors: 9}`)
	g.Expect(launchOf(t, application(t), Options{}, run).Allocation).To(And(HaveField("Dynamic", true),
		HaveField("MaxExecutors", int32(9))))
	g.Expect(launchOf(t, application(t, "executor: {instances: 3}"), Options{}, run).Dynamic).To(BeFalse())
}

func TestDefaultTemplatesFillInEveryKind(t *testing.T) {
	g := NewWithT(t)
	run := under(t, `defaults: {image: "team:1", serviceAccount: team,
		executorTemplate: {metadata: {labels: {cost: ads, tier: low}}, spec: {
		nodeSelector: {pool: spot, arch: amd64}, tolerations: [{key: spot, operator: Exists}], volumes: [{name: data, emptyDir: {}}],
		containers: [{name: spark, env: [{name: A, value: team}, {name: B, value: team}],
			volumeMounts: [{name: data, mountPath: /data}]}]}}}`)
	const own = `template: {metadata: {labels: {tier: high}}, spec: {nodeSelector: {pool: own}, tolerations: [{key: gpu, operator: Exists}],
		containers: [{name: worker, env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}}`
	app := launchOf(t, application(t, "executor: {"+own+"}"), Options{}, run)
	connect, errs := ResolveConnect(connectWith(t, "image: null, executor: {"+own+"}"), run)
	g.Expect(errs).To(BeEmpty())
	cluster, errs := ResolveCluster(clusterWith(t, "workerSpec: {statefulSetSpec: {"+own+"}}"), run)
	g.Expect(errs).To(BeEmpty())
	for _, pod := range []corev1.PodTemplateSpec{app.Executor, connect.Executor, cluster.Worker.Spec.Template} {
		g.Expect(pod.Labels).To(And(HaveKeyWithValue("cost", "ads"), HaveKeyWithValue("tier", "high")))
		g.Expect(pod.Spec.NodeSelector).To(Equal(map[string]string{"pool": "own", "arch": "amd64"}))
		g.Expect(pod.Spec.Tolerations).To(ConsistOf(HaveField("Key", "gpu"), HaveField("Key", "spot")))
		g.Expect(pod.Spec.ServiceAccountName).To(Equal("team"))
		g.Expect(pod.Spec.Containers).To(HaveExactElements(And(
			HaveField("Env", ContainElements(And(HaveField("Name", "A"), HaveField("Value", "")), corev1.EnvVar{Name: "B", Value: "team"})),
			HaveField("VolumeMounts", ContainElement(HaveField("MountPath", "/data"))))))
	}
	g.Expect(app.Driver.Spec.NodeSelector).To(BeEmpty())
	g.Expect(connect.Driver.Spec.Containers[0].Image).To(Equal("team:1"))
	g.Expect(cluster.Master.Spec.Template.Spec.Containers[0].Image).To(Equal("team:1"))
}

func TestEnforcedValuesWinWithAWarning(t *testing.T) {
	g := NewWithT(t)
	run := under(t, `enforced: {sparkConf: {spark.authenticate: "true", spark.executor.memory: 2g,
		spark.kubernetes.container.image: "team:1", spark.kubernetes.node.selector.pool: spot}}`)
	l := launchOf(t, application(t, `image: null, sparkConf: {spark.authenticate: "false", spark.kubernetes.executor.container.image: own},
		executor: {memory: 8g}, driver: {image: own, nodeSelector: {pool: own}}`), Options{}, run)
	g.Expect(l.Properties).To(And(HaveKeyWithValue("spark.authenticate", "true"), HaveKeyWithValue("spark.executor.memory", "2048m")))
	g.Expect([]string{l.driver().Image, l.executor().Image}).To(HaveEach("team:1"))
	g.Expect(l.Driver.Spec.NodeSelector).To(HaveKeyWithValue("pool", "spot"))
	g.Expect(l.warnedPaths()).To(ConsistOf("spec.sparkConf[spark.authenticate]",
		"spec.sparkConf[spark.kubernetes.executor.container.image]",
		"spec.executor.memory", "spec.driver.image", "spec.driver.nodeSelector[pool]"))
	g.Expect(l.Warnings).To(HaveEach(HaveField("Message", ContainSubstring("SparkPolicy[ads].spec.enforced.sparkConf["))))
	g.Expect(launchOf(t, application(t, `image: null, sparkConf: {spark.authenticate: "true"}`), Options{}, run).Warnings).To(BeEmpty())
}

const strictLimits = `defaults: {serviceAccount: team},
	limits: {maxExecutors: 5, maxPodResources: {cpu: "2", memory: 4Gi, nvidia.com/gpu: "0"},
	maxActiveDeadlineSeconds: 60, imagePrefixes: [spark, apache/spark], serviceAccounts: [team], priorityClasses: [low],
	forbiddenConf: ["spark.kubernetes.*container.image", "spark.hadoop.fs.*", spark.kubernetes.driver.master, spark.master, spark.jars]}`

func TestLimitsHoldHoweverAValueIsSpelt(t *testing.T) {
	run := under(t, strictLimits)
	launchOf(t, application(t, "executor: {instances: 5, cores: 2}, activeDeadlineSeconds: 60"), Options{}, run)
	const sidecar = "{name: s, image: spark, resources: {requests: {cpu: 1500m}}}"
	for _, c := range []struct{ patch, field, limit string }{
		{"executor: {instances: 6}", "spec.executor.instances", "maxExecutors"},
		{`sparkConf: {spark.executor.instances: "6"}`, "spec.sparkConf[spark.executor.instances]", "maxExecutors"},
		{"dynamicAllocation: {enabled: true, maxExecutors: 6}", "spec.dynamicAllocation.maxExecutors", "maxExecutors"},
		{"dynamicAllocation: {enabled: true, minExecutors: 6}", "spec.dynamicAllocation.minExecutors", "maxExecutors"},
		{"driver: {cores: 3}", "spec.driver.cores", "maxPodResources[cpu]"},
		{`executor: {coreLimit: "3"}`, "spec.executor.coreLimit", "maxPodResources[cpu]"},
		{"executor: {template: {spec: {containers: [{}, " + sidecar + "]}}}", "spec.executor", "maxPodResources[cpu]"},
		{"sparkConf: {spark.executor.memory: 4g}", "spec.sparkConf[spark.executor.memory]", "maxPodResources[memory]"},
		{"executor: {memoryLimit: 5g}", "spec.executor.memoryLimit", "maxPodResources[memory]"},
		{"driver: {gpu: {name: nvidia.com/gpu, quantity: 1}}", "spec.driver", "maxPodResources[nvidia.com/gpu]"},
		{"activeDeadlineSeconds: 61", "spec.activeDeadlineSeconds", "maxActiveDeadlineSeconds"},
		{"executor: {image: other}", "spec.executor.image", "imagePrefixes"},
		{"driver: {initContainers: [{name: s, image: other}]}", "spec.driver.initContainers", "imagePrefixes"},
		{"driver: {template: {spec: {containers: [{}, {name: s, image: other}]}}}",
			"spec.driver.template.spec.containers[1].image", "imagePrefixes"},
		{"executor: {serviceAccount: admin}", "spec.executor.serviceAccount", "serviceAccounts"},
		{"driver: {template: {spec: {serviceAccountName: admin}}}", "spec.driver.template.spec.serviceAccountName", "serviceAccounts"},
		{"driver: {priorityClassName: high}", "spec.driver.priorityClassName", "priorityClasses"},
		{"sparkConf: {spark.kubernetes.container.image: spark}", "spec.sparkConf[spark.kubernetes.container.image]", "forbiddenConf"},
		{"sparkConf: {spark.master: local}", "spec.sparkConf[spark.master]", "forbiddenConf"},
		{"hadoopConf: {fs.s3a.endpoint: x}", "spec.hadoopConf[fs.s3a.endpoint]", "forbiddenConf"},
		{"driver: {kubernetesMaster: local}", "spec.driver.kubernetesMaster", "forbiddenConf"},
		{"driver: {javaOptions: -Dspark.hadoop.fs.x=1}", "spec.driver.javaOptions", "forbiddenConf"},
	} {
		_, errs := Resolve(application(t, c.patch), Options{}, run)
		NewWithT(t).Expect(errs).To(ContainElement(And(
			HaveField("Field", c.field), HaveField("Detail", ContainSubstring("SparkPolicy[ads].spec.limits."+c.limit)))), c.patch)
	}
}

func TestLimitsHoldForServersAndPriorityLabels(t *testing.T) {
	g, run := NewWithT(t), under(t, strictLimits)
	_, errs := ResolveConnect(connectWith(t, "executor: {instances: 6}, server: {cores: 3}"), run)
	g.Expect(fieldsOf(errs)).To(ConsistOf("spec.executor.instances", "spec.server.cores"))
	_, errs = ResolveCluster(clusterWith(t, "clusterTolerations: {instanceConfig: {maxWorkers: 6}}"), run)
	g.Expect(fieldsOf(errs)).To(ConsistOf("spec.clusterTolerations.instanceConfig"))

	app := application(t)
	app.Labels = map[string]string{"kueue.x-k8s.io/priority-class": "high"}
	_, errs = Resolve(app, Options{}, run)
	g.Expect(fieldsOf(errs)).To(ConsistOf("metadata.labels[kueue.x-k8s.io/priority-class]"))
	run.Active = true
	launchOf(t, app, Options{}, run)
}

func TestAPolicyIsInvalidIfAnyPartWouldNotApply(t *testing.T) {
	for spec, want := range map[string]string{
		"namespaceSelector: {matchExpressions: [{key: a, operator: Like}]}":   "spec.namespaceSelector.matchExpressions[0].operator",
		"defaults: {serviceAccount: a}, limits: {serviceAccounts: [b]}":       "spec.defaults.serviceAccount",
		"defaults: {sparkConf: {spark.executor.memory: lots}}":                "spec.defaults.sparkConf[spark.executor.memory]",
		"defaults: {sparkConf: {spark.kubernetes.container.image: a}}":        "spec.defaults.sparkConf[spark.kubernetes.container.image]",
		"defaults: {sparkConf: {executor.memory: 1g}}":                        "spec.defaults.sparkConf[executor.memory]",
		"enforced: {sparkConf: {spark.app.id: a}}":                            "spec.enforced.sparkConf[spark.app.id]",
		"enforced: {sparkConf: {spark.executorEnv.A: a}}":                     "spec.enforced.sparkConf[spark.executorEnv.A]",
		"limits: {maxPodResources: {cpus: 1}}":                                "spec.limits.maxPodResources[cpus]",
		"limits: {forbiddenConf: [master]}":                                   "spec.limits.forbiddenConf[0]",
		"defaults: {driverTemplate: {spec: {tolerations: 1}}}":                "spec.defaults.driverTemplate.spec.tolerations",
		"defaults: {driverTemplate: {spec: {nodeSelecter: {}}}}":              "spec.defaults.driverTemplate.spec.nodeSelecter",
		"defaults: {executorTemplate: {spec: {tolerations: [{key: 'a b'}]}}}": "spec.defaults.executorTemplate.spec.tolerations[0].key",
		"defaults: {executorTemplate: {spec: {containers: [{name: spar}]}}}":  "spec.defaults.executorTemplate.spec.containers[0].image",
		"defaults: {executorTemplate: {metadata: {labels: {spark-role: a}}}}": "spec.defaults.executorTemplate.metadata.labels[spark-role]",
	} {
		NewWithT(t).Expect(fieldsOf(ValidatePolicy(policyWith(t, spec)))).To(ContainElement(want), spec)
	}
}

func TestTheStrictExampleForbidsWhatKubeflowDenies(t *testing.T) {
	g, strict := NewWithT(t), exampleOf[policyv1alpha1.SparkPolicy](t, "policies/strict.yaml")
	set, problem := policy.Select([]policyv1alpha1.SparkPolicy{*strict}, strict.Spec.NamespaceSelector.MatchLabels, ValidatePolicy)
	g.Expect(problem).To(BeNil())
	run := Run{Queued: true, Policies: set}
	launchOf(t, application(t, "image: registry.example.com/own, driver: {serviceAccount: stoker-spark}"), Options{}, run)
	for _, key := range []string{
		"spark.master", k8s + "driver.master", imageKey, k8s + "driver.container.image", k8s + "executor.container.image",
		k8s + "authenticate.driver.serviceAccountName", k8s + "authenticate.executor.serviceAccountName", k8s + "authenticate.oauthToken",
	} {
		_, errs := Resolve(application(t, "image: null, sparkConf: {"+key+": x}"), Options{}, run)
		g.Expect(errs).To(ContainElement(HaveField("Detail", ContainSubstring("forbiddenConf"))), key)
	}
}

func TestADefaultBoundGivesWayToTheUsersNumbers(t *testing.T) {
	g := NewWithT(t)
	run := under(t, `defaults: {sparkConf: {spark.dynamicAllocation.minExecutors: "2", spark.dynamicAllocation.maxExecutors: "20"}}`)
	for spec, floor := range map[string]int32{"minExecutors: 30": 30, "maxExecutors: 1": 1, "maxExecutors: 5": 2} {
		app := application(t, `executor: {instances: null}, dynamicAllocation: {enabled: true, `+spec+`}`)
		g.Expect(launchOf(t, app, Options{}, run).Floor).To(Equal(floor), spec)
	}
}

func TestAServersTemplateIsHeldToTheLimit(t *testing.T) {
	connect := &v1alpha1.SparkConnect{}
	g := NewWithT(t)
	g.Expect(yaml.UnmarshalStrict([]byte(`{metadata: {name: sql, namespace: jobs}, spec: {image: spark, server: {template: {spec: {
		containers: [{name: server, resources: {requests: {memory: 500Gi}}}]}}}}}`), connect)).To(Succeed())
	_, problems := ResolveConnect(connect, under(t, `limits: {maxPodResources: {memory: 64Gi}}`))
	g.Expect(problems.ToAggregate()).To(MatchError(ContainSubstring("maxPodResources")))
}
