package spark

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/internal/redact"
)

// patched is a resource in YAML with a merge patch applied to its spec.
func patched[T any](t *testing.T, base, patch string) *T {
	t.Helper()
	document, err := jsonpatch.MergePatch(toJSON(t, base), toJSON(t, "{spec: {"+patch+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	resource := new(T)
	if err := json.Unmarshal(document, resource); err != nil {
		t.Fatal(err)
	}
	return resource
}

func connectWith(t *testing.T, patch string) *v1alpha1.SparkConnect {
	t.Helper()
	return patched[v1alpha1.SparkConnect](t,
		`{metadata: {name: sql, namespace: jobs, uid: 6f1c}, spec: {sparkVersion: 4.1.2, image: "spark:4.1.2"}}`, patch)
}

func connectPlan(t *testing.T, patch string) *ConnectPlan {
	t.Helper()
	plan, errs := ResolveConnect(connectWith(t, patch), Run{Queued: true})
	if len(errs) > 0 {
		t.Fatalf("refused: %v", errs.ToAggregate())
	}
	return plan
}

func pathsOfWarnings(warnings []Warning) []string {
	var paths []string
	for _, warning := range warnings {
		paths = append(paths, warning.Path)
	}
	return paths
}

func pathsOfErrors(errs field.ErrorList) []string {
	var paths []string
	for _, err := range errs {
		paths = append(paths, err.Field)
	}
	return slices.Compact(paths)
}

func jsonText[T any](t *testing.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestConnectServerPod(t *testing.T) {
	plan := connectPlan(t, `sparkConf: {spark.app.note: "$(touch /tmp/x); 'a b'"},
		hadoopConf: {fs.s3a.secret.key: hunter2-key, spark.hadoop.fs.a: b}`)
	server := plan.Driver.Spec.Containers[0]
	equal(t, "warnings", plan.Warnings, nil)
	equal(t, "name", plan.Driver.Name, "sql-server")
	equal(t, "command", server.Command, nil)
	equal(t, "args", server.Args,
		[]string{"driver", "--properties-file", mergedDir + "/spark.properties", "--class", connectServerClass, "spark-internal"})
	equal(t, "readiness port", server.ReadinessProbe.TCPSocket.Port.IntVal, 15002)
	equal(t, "owner", plan.Driver.OwnerReferences[0].Kind, "SparkConnect")
	for key, want := range map[string]string{
		"spark.app.note": "$(touch /tmp/x); 'a b'", "spark.hadoop.fs.s3a.secret.key": "hunter2-key", "spark.hadoop.fs.a": "b",
		"spark.kubernetes.driver.pod.name": "sql-server", "spark.executor.instances": "2",
	} {
		equal(t, key, plan.Properties[key], want)
	}
	for role, labels := range map[string]map[string]string{v1alpha1.RoleServer: plan.Driver.Labels,
		stoker.RoleExecutor: plan.Executor.Labels} {
		for key, want := range map[string]string{
			stoker.RoleLabel: role, v1alpha1.NameLabel: "sql", stoker.OwnerKindLabel: "SparkConnect", stoker.LaunchedLabel: "true",
			stoker.AppNameLabel: "",
		} {
			equal(t, role+" label "+key, labels[key], want)
		}
	}
	if pods := jsonText(t, plan.Driver) + jsonText(t, plan.Executor); strings.Contains(pods, "hunter2") || strings.Contains(pods, "touch") {
		t.Errorf("conf reached a pod spec: %s", pods)
	}

	objects, err := plan.Render(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, service := range []*corev1.Service{objects.Before[1].(*corev1.Service), plan.Service} {
		for key, value := range service.Spec.Selector {
			equal(t, service.Name+" selects "+key, value, plan.Driver.Labels[key])
		}
	}
}

func TestConnectServerResources(t *testing.T) {
	template := func(resources string) string {
		return `template: {spec: {containers: [{name: spark-kubernetes-driver, resources: ` + resources + `}]}}`
	}
	const path = "spec.server.template.spec.containers[0].resources."
	for name, tc := range map[string]struct {
		server, resources, heap string
		warned                  []string
	}{
		"defaults":         {``, `{requests: {cpu: 1, memory: 1408Mi}, limits: {memory: 1408Mi}}`, "1024m", nil},
		"cores and memory": {`cores: 2, memory: 4Gi`, `{requests: {cpu: 2, memory: 4505Mi}, limits: {memory: 4505Mi}}`, "4096m", nil},
		"a small template shrinks the default heap": {
			template(`{requests: {cpu: 250m, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}`),
			`{requests: {cpu: 250m, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}`, "640m", nil,
		},
		"a large template stands": {
			template(`{requests: {memory: 4Gi}, limits: {memory: 6Gi}}`),
			`{requests: {cpu: 1, memory: 4Gi}, limits: {memory: 6Gi}}`, "1024m", nil,
		},
		"a CPU limit alone is the request": {
			template(`{limits: {cpu: 500m}}`), `{requests: {cpu: 500m, memory: 1408Mi}, limits: {cpu: 500m, memory: 1408Mi}}`, "1024m", nil,
		},
		"the fields for CPU and GPUs": {
			`cores: 4, coreRequest: 300m, coreLimit: 2, gpu: {name: example.com/tpu, quantity: 2}`,
			`{requests: {cpu: 300m, memory: 1408Mi, example.com/tpu: 2}, limits: {cpu: 2, memory: 1408Mi, example.com/tpu: 2}}`,
			"1024m", nil,
		},
		"coreRequest wins over the template": {
			`coreRequest: 2, ` + template(`{requests: {cpu: 250m}}`),
			`{requests: {cpu: 2, memory: 1408Mi}, limits: {memory: 1408Mi}}`, "1024m", []string{path + "requests[cpu]"},
		},
		"a coreLimit below the cores is the request": {
			`cores: 2, coreLimit: 1500m`, `{requests: {cpu: 1500m, memory: 1408Mi}, limits: {cpu: 1500m, memory: 1408Mi}}`, "1024m", nil,
		},
		"a template too small for the heap is raised": {
			`memory: 2g, ` + template(`{requests: {memory: 1Gi}, limits: {memory: 2Gi}}`),
			`{requests: {cpu: 1, memory: 2432Mi}, limits: {memory: 2432Mi}}`, "2048m",
			[]string{path + "requests[memory]", path + "limits[memory]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := connectPlan(t, "server: {"+tc.server+"}")
			equalYAML(t, "resources", plan.Driver.Spec.Containers[0].Resources, tc.resources)
			equal(t, "heap", plan.Properties["spark.driver.memory"], tc.heap)
			equal(t, "warnings", pathsOfWarnings(plan.Warnings), tc.warned)
		})
	}
}

func TestConnectExecutorResources(t *testing.T) {
	plan := connectPlan(t, `executor: {cores: 2, coreRequest: 1500m, coreLimit: 3, gpu: {name: nvidia.com/gpu, quantity: 1}},
		sparkConf: {spark.executor.resource.gpu.discoveryScript: /opt/gpus.sh}`)
	equalYAML(t, "resources", plan.PodSets()[1].Template.Spec.Containers[0].Resources,
		`{requests: {cpu: 1500m, memory: 1408Mi, nvidia.com/gpu: 1}, limits: {cpu: 3, memory: 1408Mi, nvidia.com/gpu: 1}}`)
	launch{Plan: plan.Plan}.hasProperties(t, map[string]string{
		k8s + "executor.request.cores": "1500m", k8s + "executor.limit.cores": "3",
		"spark.executor.resource.gpu.amount": "1", "spark.executor.resource.gpu.vendor": "nvidia.com",
	})
	equal(t, "warnings", plan.Warnings, nil)
}

func TestConnectKeepsItsConfDirectoryAndEnvironment(t *testing.T) {
	plain := connectPlan(t, "").Driver.Spec.Containers[0]
	equal(t, envConfDir, envValue(plain, envConfDir), "-")
	equal(t, "the image's conf directory is hidden", (&role{container: plain, mountIndex: map[string]int{}}).mountAt(confDir) != nil, false)

	plan := connectPlan(t, `server: {template: {spec: {volumes: [{name: files, configMap: {name: files}}], containers: [{name: server,
		volumeMounts: [{name: files, mountPath: /opt/spark/conf}],
		env: [{name: SPARK_CONF_DIR, value: /own}, {name: SPARK_USER, value: etl}, {name: SPARK_LOCAL_DIRS, value: /disk}]}]}}}`)
	equal(t, "warnings", plan.Warnings, nil)
	for _, container := range []corev1.Container{plan.Driver.Spec.Containers[0], plan.Driver.Spec.InitContainers[0]} {
		equalYAML(t, "mount", container.VolumeMounts[0], `{name: files, mountPath: /opt/spark/conf}`)
		equal(t, "variables", []string{envValue(container, envConfDir), envValue(container, envUser), envValue(container, envLocalDirs)},
			[]string{"/own", "etl", "/disk"})
	}

	plan = connectPlan(t, `server: {template: {spec: {containers: [{name: server, command: [/start.sh]}]}}}`)
	equal(t, "warnings", pathsOfWarnings(plan.Warnings), []string{"spec.server.template.spec.containers[0].command"})
}

func TestConnectFloor(t *testing.T) {
	for patch, want := range map[string]int32{
		``:                         2,
		`executor: {instances: 0}`: 0,
		`executor: {instances: 5, minInstances: 3}`:                               3,
		`dynamicAllocation: {enabled: true, maxExecutors: 1}`:                     1,
		`sparkConf: {spark.dynamicAllocation.enabled: "true"}`:                    1,
		`sparkConf: {spark.kubernetes.driver.master: "local[2]"}`:                 0,
		`dynamicAllocation: {enabled: true, minExecutors: 4, maxExecutors: 1000}`: 4,
	} {
		equal(t, "floor of "+patch, connectPlan(t, patch).Floor, want)
	}
}

func TestConnectTemplateImageWins(t *testing.T) {
	plan := connectPlan(t, `executor: {template: {spec: {containers: [{name: e, image: "other:1"}]}}}`)
	equal(t, "images", []string{plan.Driver.Spec.Containers[0].Image, plan.Properties[k8s+"executor.container.image"]},
		[]string{"spark:4.1.2", "other:1"})
	equal(t, "warnings", plan.Warnings, nil)
}

func TestConnectService(t *testing.T) {
	const ui = `{name: web-ui, port: 4040, targetPort: 4040, protocol: TCP, appProtocol: http}`
	for name, tc := range map[string]struct {
		patch, name, ports string
		port               int32
	}{
		"default": {``, "sql-server",
			`[{name: spark-connect-server, port: 15002, targetPort: 15002, protocol: TCP, appProtocol: grpc}, ` + ui + `]`, 15002},
		"the user's ports are kept": {
			`server: {service: {metadata: {name: front},
				spec: {type: LoadBalancer, ports: [{port: 443, targetPort: 15002}, {name: jmx, port: 8090}]}}}`,
			"front", `[{name: port-443, port: 443, targetPort: 15002, appProtocol: grpc}, {name: jmx, port: 8090}, ` + ui + `]`, 443,
		},
		"Spark's port is moved": {
			`sparkConf: {spark.connect.grpc.binding.port: "9000"}`,
			"sql-server",
			`[{name: spark-connect-server, port: 9000, targetPort: 9000, protocol: TCP, appProtocol: grpc}, ` + ui + `]`, 9000,
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := connectPlan(t, tc.patch)
			equal(t, "name", plan.Service.Name, tc.name)
			equal(t, "port", plan.Port, tc.port)
			equalYAML(t, "ports", plan.Service.Spec.Ports, tc.ports)
		})
	}

	later, errs := ResolveConnect(connectWith(t, `sparkVersion: 4.2.0`), Run{Number: 7})
	equal(t, "errors", errs, nil)
	equal(t, "the Service of another run and version", later.Service, connectPlan(t, "").Service)
}

func TestConnectRefusals(t *testing.T) {
	for patch, want := range map[string]string{
		`image: null`:                                                  "spec.image",
		`server: {memory: lots}`:                                       "spec.server.memory",
		`server: {coreRequest: 1Gi}`:                                   "spec.server.coreRequest",
		`executor: {coreRequest: 2, coreLimit: 1}`:                     "spec.executor.coreLimit",
		`executor: {gpu: {name: gpu, quantity: 1}}`:                    "spec.executor.gpu.name",
		`executor: {memory: 100m}`:                                     "spec.executor.memory",
		`server: {template: {spec: {containers: yes}}}`:                "spec.server.template.spec.containers",
		`server: {service: {spec: {ports: [{port: http}]}}}`:           "spec.server.service.spec.ports[0].port",
		`server: {service: {metadata: {name: Not_A_Name}}}`:            "spec.server.service.metadata.name",
		`sparkConf: {spark.kubernetes.namespace: other}`:               "spec.sparkConf[spark.kubernetes.namespace]",
		`sparkConf: {spark.connect.grpc.binding.port: "0"}`:            "spec.sparkConf[spark.connect.grpc.binding.port]",
		`server: {template: {spec: {nodeName: pinned}}}`:               "spec.server.template.spec.nodeName",
		`dynamicAllocation: {enabled: true, minExecutors: -1}`:         "spec.dynamicAllocation.minExecutors",
		`sparkConf: {spark.kubernetes.authenticate.oauthToken: a-key}`: "spec.sparkConf[spark.kubernetes.authenticate.oauthToken]",
	} {
		_, errs := ResolveConnect(connectWith(t, patch), Run{Queued: true})
		equal(t, patch, pathsOfErrors(errs), []string{want})
		if text := errs.ToAggregate().Error(); strings.Contains(text, "spec.driver") || strings.Contains(text, "spec.server.image") ||
			strings.Contains(text, "a-key") {
			t.Errorf("%s: the error names a field that does not exist, or a secret: %s", patch, text)
		}
	}
}

func TestRedactConnect(t *testing.T) {
	connect := connectWith(t, `sparkConf: {spark.connect.authenticate.token: first-secret},
		executor: {template: {spec: {containers: [{name: e, env: [{name: DB_PASSWORD, value: second-secret}]}]}}}`)
	equal(t, "text", redact.New(&connect.Spec).Text("first-secret and second-secret"), "[redacted] and [redacted]")
}

// exampleOf reads a file of examples, which must have no unknown field.
func exampleOf[T any](t *testing.T, name string) *T {
	t.Helper()
	content, err := os.ReadFile("../../examples/" + name)
	if err != nil {
		t.Fatal(err)
	}
	resource := new(T)
	if err := yaml.UnmarshalStrict(content, resource); err != nil {
		t.Fatal(err)
	}
	return resource
}

func TestConnectExample(t *testing.T) {
	plan, errs := ResolveConnect(exampleOf[v1alpha1.SparkConnect](t, "connect.yaml"), Run{Queued: true})
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	equal(t, "warnings", plan.Warnings, nil)
}
