package spark

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
)

func clusterWith(t *testing.T, patch string) *apachev1.SparkCluster {
	t.Helper()
	return patched[apachev1.SparkCluster](t,
		`{metadata: {name: etl, namespace: jobs, uid: 6f1c}, spec: {runtimeVersions: {sparkVersion: 4.1.2},
		clusterTolerations: {instanceConfig: {initWorkers: 1, minWorkers: 1, maxWorkers: 1}}}}`, patch)
}

func clusterPlan(t *testing.T, patch string) *ClusterPlan {
	t.Helper()
	plan, errs := ResolveCluster(clusterWith(t, patch), Run{Queued: true})
	if len(errs) > 0 {
		t.Fatalf("refused: %v", errs.ToAggregate())
	}
	return plan
}

func workerPod(spec string) string {
	return `workerSpec: {statefulSetSpec: {template: {spec: {` + spec + `}}}}`
}

func workerContainer(fields string) string {
	return workerPod(`containers: [{name: worker, ` + fields + `}]`)
}

const workerPath = "spec.workerSpec.statefulSetSpec.template.spec."

func TestClusterDefaults(t *testing.T) {
	plan := clusterPlan(t, `sparkConf: {spark.authenticate.secret: "hunter2 $(id)"}`)
	equal(t, "warnings", plan.Warnings, nil)
	equal(t, "master URL", plan.MasterURL, "spark://etl-master-svc.jobs.svc:7077")
	for role, set := range map[string]*appsv1.StatefulSet{"master": plan.Master, "worker": plan.Worker} {
		pod := set.Spec.Template
		equal(t, "name", set.Name, "etl-"+role)
		equal(t, "selector", set.Spec.Selector.MatchLabels, map[string]string{apachev1.NameLabel: "etl", stoker.RoleLabel: role})
		equal(t, "policies", fmt.Sprint(set.Spec.PodManagementPolicy, " ", set.Spec.UpdateStrategy.Type), "Parallel OnDelete")
		equal(t, "the labels that wake the reconciler",
			[]string{pod.Labels[stoker.LaunchedLabel], pod.Labels[stoker.OwnerKindLabel], pod.Labels[stoker.OwnerNameLabel]},
			[]string{"true", "SparkCluster", "etl"})
		equal(t, "grace period", pod.Spec.TerminationGracePeriodSeconds, nil)
		equal(t, "image", pod.Spec.Containers[0].Image, "apache/spark:4.1.2")
		equal(t, "command", pod.Spec.Containers[0].Command, nil)
		equalYAML(t, "resources", pod.Spec.Containers[0].Resources, `requests: {cpu: 1, memory: 1408Mi}`)
		if text := jsonText(t, set); strings.Contains(text, "hunter2") || strings.Contains(text, "cluster.local") {
			t.Errorf("the %s holds conf or a DNS suffix: %s", role, text)
		}
	}
	equal(t, "worker args", strings.Join(plan.Worker.Spec.Template.Spec.Containers[0].Args, " "),
		"/opt/spark/bin/spark-class org.apache.spark.deploy.worker.Worker "+
			"--cores 1 --memory 1024m --webui-port 8081 --properties-file /opt/spark/cluster-conf/spark.properties "+
			"spark://etl-master-svc.jobs.svc:7077")
	file := plan.Persistent[0].(*corev1.ConfigMap).Data[PropertiesKey]
	if !strings.Contains(file, "spark.authenticate.secret=hunter2 $(id)\n") {
		t.Errorf("the properties lack the secret: %s", file)
	}
	equalYAML(t, "the master's policy", plan.Persistent[3].(*networkingv1.NetworkPolicy).Spec.Ingress, `
- from:
  - podSelector: {matchLabels: {spark.operator/spark-cluster-name: etl}}
  - podSelector: {matchExpressions: [{key: spark-role, operator: In, values: [driver, connect-server]}]}
- ports: [{protocol: TCP, port: 8080}]`)
}

func TestWorkerOffersWhatItRequests(t *testing.T) {
	for fields, want := range map[string]string{
		`resources: {requests: {cpu: 3, memory: 3Gi}}`:                               "--cores 3 --memory 2688m",
		`resources: {requests: {cpu: 2500m, memory: 11Gi}, limits: {cpu: 8}}`:        "--cores 2 --memory 10240m",
		`resources: {requests: {cpu: 100m}}`:                                         "--cores 1 --memory 1024m",
		`resources: {limits: {cpu: 4, memory: 2Gi}}`:                                 "--cores 4 --memory 1664m",
		`env: [{name: SPARK_WORKER_MEMORY, value: 512m}]`:                            "--cores 1 --memory 512m",
		`env: [{name: SPARK_WORKER_CORES, value: "9"}, {name: SPARK_WORKER_MEMORY}]`: "--cores 1 --memory 1024m",
	} {
		equal(t, fields, strings.Join(clusterPlan(t, workerContainer(fields)).Worker.Spec.Template.Spec.Containers[0].Args[2:6], " "), want)
	}
}

func TestWorkerBounds(t *testing.T) {
	for config, tc := range map[string]struct {
		bounds    WorkerBounds
		attending []string
	}{
		`initWorkers: 1, minWorkers: 1, maxWorkers: 1`: {WorkerBounds{1, 1, 1, 1}, nil},
		`initWorkers: 3, minWorkers: 3, maxWorkers: 3`: {WorkerBounds{3, 3, 3, 3}, []string{"etl-worker-pdb"}},
		`initWorkers: 3, minWorkers: 1, maxWorkers: 4`: {WorkerBounds{1, 1, 3, 4}, []string{"etl-worker-hpa"}},
		`initWorkers: 0, minWorkers: 0, maxWorkers: 4`: {WorkerBounds{0, 1, 1, 4}, []string{"etl-worker-hpa"}},
		`initWorkers: 9, minWorkers: 2, maxWorkers: 4`: {WorkerBounds{2, 2, 4, 4}, []string{"etl-worker-hpa", "etl-worker-pdb"}},
		`initWorkers: 1, minWorkers: 0, maxWorkers: 0`: {WorkerBounds{1, 1, 1, 1}, nil},
		`initWorkers: 0, minWorkers: 0, maxWorkers: 0`: {WorkerBounds{}, nil},
	} {
		plan := clusterPlan(t, `clusterTolerations: {instanceConfig: {`+config+`}}`)
		equal(t, config, plan.Workers, tc.bounds)
		var names []string
		for _, object := range plan.PerRun {
			names = append(names, object.GetName())
			if autoscaler, ok := object.(*autoscalingv2.HorizontalPodAutoscaler); ok {
				equal(t, config+": the autoscaler's bounds", []int32{*autoscaler.Spec.MinReplicas, autoscaler.Spec.MaxReplicas},
					[]int32{tc.bounds.Min, tc.bounds.Max})
			}
		}
		equal(t, config, names, tc.attending)
	}
}

func TestClusterRESTIsShutUnlessConfigured(t *testing.T) {
	for conf, open := range map[string]bool{
		``:                                false,
		`spark.master.rest.host: 0.0.0.0`: true,
		`spark.master.rest.host: 0.0.0.0, spark.master.rest.enabled: "false"`: false,
	} {
		plan := clusterPlan(t, `sparkConf: {`+conf+`}`)
		equal(t, conf, plan.Properties["spark.master.rest.enabled"], fmt.Sprint(open))
		equal(t, conf+": the Service",
			slices.ContainsFunc(plan.Persistent[1].(*corev1.Service).Spec.Ports, func(p corev1.ServicePort) bool {
				return p.Port == 6066
			}), open)
	}
}

func TestClusterRevisions(t *testing.T) {
	revisions := func(plan *ClusterPlan) [2]string {
		return [2]string{plan.Master.Spec.Template.Annotations[stoker.SpecHashAnnotation],
			plan.Worker.Spec.Template.Annotations[stoker.SpecHashAnnotation]}
	}
	before := revisions(clusterPlan(t, ""))
	for patch, rolls := range map[string][2]bool{
		`sparkConf: {spark.ui.reverseProxy: "true"}`:            {true, true},
		`runtimeVersions: {sparkVersion: 4.2.0}`:                {true, true},
		workerContainer(`env: [{name: A, value: b}]`):           {false, true},
		`clusterTolerations: {instanceConfig: {maxWorkers: 5}}`: {false, false},
		`masterSpec: {serviceMetadata: {labels: {a: b}}}`:       {false, false},
	} {
		after := revisions(clusterPlan(t, patch))
		equal(t, patch, [2]bool{after[0] != before[0], after[1] != before[1]}, rolls)
	}
}

func TestClusterKeepsWhatUsersAdd(t *testing.T) {
	plan := clusterPlan(t, `sparkConf: {spark.kubernetes.container.image: "registry/spark:{{SPARK_VERSION}}-scala"},
		masterSpec: {serviceSpec: {type: LoadBalancer}},
		workerSpec: {statefulSetSpec: {volumeClaimTemplates: [{metadata: {name: spark-local-dir-1}}], template: {
			metadata: {labels: {team: a}},
			spec: {containers: [{name: proxy, image: "proxy:1", securityContext: {privileged: true}},
				{name: worker, volumeMounts: [{name: spark-local-dir-1, mountPath: /scratch}]}]}}}}`)
	pod := plan.Worker.Spec.Template
	equal(t, "warnings", plan.Warnings, nil)
	equal(t, "images", []string{pod.Spec.Containers[0].Image, pod.Spec.Containers[1].Image},
		[]string{"registry/spark:4.1.2-scala", "proxy:1"})
	equal(t, "escalation", []*bool{pod.Spec.Containers[0].SecurityContext.AllowPrivilegeEscalation,
		pod.Spec.Containers[1].SecurityContext.AllowPrivilegeEscalation}, []*bool{new(false), nil})
	equal(t, "label", pod.Labels["team"], "a")
	equal(t, "scratch", envValue(pod.Spec.Containers[0], envLocalDirs), "/scratch")
	equal(t, "a load balancer's cluster IP", plan.Persistent[1].(*corev1.Service).Spec.ClusterIP, "")
}

func TestClusterWarnings(t *testing.T) {
	for patch, want := range map[string]string{
		`runtimeVersions: {jdkVersion: "17"}`: "spec.runtimeVersions.jdkVersion",
		`sparkConf: {spark.kubernetes.executor.request.cores: "1"}`: "" +
			"spec.sparkConf[spark.kubernetes.executor.request.cores]",
		`workerSpec: {statefulSetSpec: {replicas: 4}}`:                           "spec.workerSpec.statefulSetSpec.replicas",
		`workerSpec: {statefulSetSpec: {updateStrategy: {type: RollingUpdate}}}`: "spec.workerSpec.statefulSetSpec.updateStrategy",
		`workerSpec: {horizontalPodAutoscalerSpec: {}}`:                          "spec.workerSpec.horizontalPodAutoscalerSpec",
		`masterSpec: {serviceSpec: {prots: []}}`:                                 "spec.masterSpec.serviceSpec.prots",
		workerContainer(`command: [bash]`):                                       workerPath + "containers[0].command",
		workerContainer(`env: [{name: SPARK_WORKER_CORES, value: "9"}]`):         workerPath + "containers[0].env[0]",
		`workerSpec: {statefulSetSpec: {template: {metadata: {labels: {spark-role: other}}}}}`: "" +
			"spec.workerSpec.statefulSetSpec.template.metadata.labels[spark-role]",
	} {
		equal(t, patch, pathsOfWarnings(clusterPlan(t, patch).Warnings), []string{want})
	}
}

func TestClusterRefusals(t *testing.T) {
	for patch, want := range map[string]string{
		`runtimeVersions: {sparkVersion: ""}`:                          "spec.runtimeVersions.sparkVersion",
		`clusterTolerations: {instanceConfig: {minWorkers: 2}}`:        "spec.clusterTolerations.instanceConfig.minWorkers",
		`sparkConf: {spark.kubernetes.container.image: "a:{{OTHER}}"}`: "spec.sparkConf[spark.kubernetes.container.image]",
		`sparkConf: {spark.master.ui.port: eighty}`:                    "spec.sparkConf[spark.master.ui.port]",
		`masterSpec: {serviceMetadata: {labels: {a: "not valid"}}}`:    "spec.masterSpec.serviceMetadata.labels[a]",
		workerContainer(`resources: {requests: {cpu: many}}`):          workerPath + "containers[0].resources.requests[cpu]",
		workerContainer(`resources: {requests: {memory: 512m}}`):       workerPath + "containers[0].resources.requests[memory]",
		workerContainer(`volumeMounts: [{name: gone, mountPath: /a}]`): workerPath + "containers[0].volumeMounts[0].name",
		workerPod(`containers: [{name: spark}]`):                       workerPath + "containers[0].image",
		workerPod(`nodeName: pinned`):                                  workerPath + "nodeName",
	} {
		_, errs := ResolveCluster(clusterWith(t, patch), Run{Queued: true})
		equal(t, patch, pathsOfErrors(errs), []string{want})
	}
	for _, name := range []string{"1st", "a.b", strings.Repeat("a", maxClusterName+1)} {
		cluster := clusterWith(t, "")
		cluster.Name = name
		_, errs := ResolveCluster(cluster, Run{Queued: true})
		equal(t, name, pathsOfErrors(errs), []string{"metadata.name"})
	}
}

func TestClusterExample(t *testing.T) {
	plan, errs := ResolveCluster(exampleOf[apachev1.SparkCluster](t, "cluster.yaml"), Run{Queued: true})
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	equal(t, "warnings", plan.Warnings, nil)
}
