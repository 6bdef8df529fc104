package spark

import (
	"cmp"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const (
	connectServerClass = "org.apache.spark.sql.connect.service.SparkConnectServer"
	connectPortKey     = "spark.connect.grpc.binding.port"
	connectPortName    = "spark-connect-server"
	// defaultConnectExecutors is Spark's own default.
	defaultConnectExecutors = 2
)

// ConnectPlan is one run of a Spark Connect server. The server is the plan's driver.
type ConnectPlan struct {
	*Plan
	// Service is the one that clients connect to. It is the same for every run.
	Service *corev1.Service
	// Port is that Service's port for Spark Connect.
	Port int32
}

// ConnectPodName is the name of the server pod, the same for every run.
func ConnectPodName(connect *v1alpha1.SparkConnect) string { return connect.Name + "-server" }

// ResolveConnect plans a run of a server. To Spark the server is a driver whose main class serves gRPC.
// It is launched through the image's entrypoint, with no shell in between.
func ResolveConnect(connect *v1alpha1.SparkConnect, run Run) (*ConnectPlan, field.ErrorList) {
	if errs := CheckSize(specPath, connect.Spec); len(errs) > 0 {
		return nil, errs
	}
	b := newBuilder(&connect.ObjectMeta, v1alpha1.SparkConnectKind, v1alpha1.NameLabel, run)
	server, executor := connectFields()
	r := newResolver(b, connectJob(connect, b.findings), server, executor, Options{}, run.Number)

	plan := &ConnectPlan{Plan: r.plan}
	if limit := validation.DNS1035LabelMaxLength - len("-server"); len(connect.Name) > limit {
		r.refuse(namePath, "must be at most %d characters, because the Service is named after it", limit)
	}
	r.loadTemplates()
	r.checkLengths()
	if len(r.errs) == 0 {
		r.resolveServer()
	}
	if len(r.errs) == 0 {
		plan.Service, plan.Port = r.connectService(connect)
	}
	errs, warnings := r.report(&connect.Spec)
	if len(errs) > 0 {
		return nil, errs
	}
	plan.Warnings = warnings
	return plan, nil
}

// connectFields points at the templates for what a SparkConnect has no field of its own for.
func connectFields() (server, executor roleFields) {
	fieldsOf := func(name string) roleFields {
		fields := applicationFields(name)
		fields.imagePath = fields.path.Child("template")
		fields.hints.serviceAccount = fields.path.Child("template", "spec", "serviceAccountName").String()
		fields.hints.uiService = "spec.server.service"
		return fields
	}
	return fieldsOf("server"), fieldsOf("executor")
}

func connectPod(pod *v1alpha1.PodSpec) v1beta2.SparkPodSpec {
	cpus := func(amount *intstr.IntOrString) *string {
		if amount == nil {
			return nil
		}
		return new(amount.String())
	}
	return v1beta2.SparkPodSpec{
		Cores: pod.Cores, CoreRequest: cpus(pod.CoreRequest), CoreLimit: cpus(pod.CoreLimit),
		Memory: pod.Memory, GPU: pod.GPU, Template: pod.Template,
	}
}

func connectJob(connect *v1alpha1.SparkConnect, found *findings) *jobSpec {
	spec := connect.Spec.DeepCopy()
	job := &jobSpec{
		SparkVersion:        spec.SparkVersion,
		Image:               spec.Image,
		MainClass:           new(connectServerClass),
		MainApplicationFile: new(NoMainFile),
		SparkConf:           map[string]string{},
		HadoopConf:          map[string]string{},
		DynamicAllocation:   spec.DynamicAllocation,
		OwnEnvironment:      true,
		DefaultInstances:    defaultConnectExecutors,
	}
	server, executor := &spec.Server, &spec.Executor
	job.Driver.SparkPodSpec = connectPod(&server.PodSpec)
	job.Driver.PodName = new(ConnectPodName(connect))
	job.Executor.SparkPodSpec = connectPod(&executor.PodSpec)
	job.Executor.Instances, job.Executor.MinInstances = executor.Instances, executor.MinInstances
	job.Executor.MaxRunning = executor.MaxRunning
	for _, key := range sortedKeys(spec.HadoopConf) {
		job.HadoopConf[strings.TrimPrefix(key, "spark.hadoop.")] = spec.HadoopConf[key]
	}

	conf := job.SparkConf
	maps.Copy(conf, spec.SparkConf)
	// People set these for a server that they start by hand, so they must neither be refused nor take effect.
	for _, key := range []string{"spark.driver.bindAddress", driverPodNameKey} {
		if _, given := conf[key]; given {
			found.warn(specPath.Child("sparkConf").Key(key), "is ignored: Stoker sets %s itself", key)
			delete(conf, key)
		}
	}
	return job
}

func (r *resolver) resolveServer() {
	for _, role := range r.roles() {
		// Unlike an application's, a server's template wins over spec.image.
		if image := strings.TrimSpace(role.container.Image); image != "" {
			role.spec.Image = &image
		}
	}
	if len(r.driver.container.Command) > 0 {
		r.warn(r.driver.containerPath.Child("command"),
			"runs in place of the image's entrypoint, and must start Spark from the arguments that it is given")
	}
	asked := r.takeServerResources()
	r.resolve()

	server := &r.plan.Driver.Spec.Containers[0]
	r.fitServerMemory(&server.Resources, asked)
	if len(r.errs) == 0 {
		r.checkPodLimits(r.driver, &r.plan.Driver.Spec) // It has only now got its template's memory.
	}
	port := r.conf.port(connectPortKey, defaultConnectPort)
	if port == 0 {
		r.invalid(r.conf.origin(connectPortKey), "0", "clients need a fixed port")
	}
	addTCPProbes(server, port)

	r.plan.Driver.Labels[stoker.RoleLabel] = v1alpha1.RoleServer
	for _, object := range r.plan.before {
		if headless, ok := object.(*corev1.Service); ok {
			headless.Spec.Selector[stoker.RoleLabel] = v1alpha1.RoleServer
		}
	}
	if r.plan.MaxExecutors == 0 {
		r.plan.Floor = 0
	}
}

// takeServerResources honours the server template's resources, which Spark would overwrite in a driver's.
// It returns the memory that the template asks for.
func (r *resolver) takeServerResources() corev1.ResourceRequirements {
	server := r.driver
	asked := *server.container.Resources.DeepCopy()
	if text(server.spec.CoreRequest) == "" && r.spec.SparkConf[server.key("request.cores")] == "" {
		r.defaultServerCPURequest(asked)
	}
	if memory, given := requested(asked, corev1.ResourceMemory); given && text(server.spec.Memory) == "" &&
		r.spec.SparkConf[server.sparkKey("memory")] == "" {
		if heap := maxHeapFor(mebibytes(memory)); heap >= minHeap && heap < defaultHeap {
			server.spec.Memory = new(formatSize(heap))
		}
	}
	delete(server.container.Resources.Requests, corev1.ResourceMemory)
	delete(server.container.Resources.Limits, corev1.ResourceMemory)
	return asked
}

// defaultServerCPURequest takes the request from the template, or else from a limit that is below the number of cores.
func (r *resolver) defaultServerCPURequest(asked corev1.ResourceRequirements) {
	server := r.driver
	limit, err := stoker.ParseQuantity(cmp.Or(text(server.spec.CoreLimit), r.spec.SparkConf[server.key("limit.cores")]))
	_, inTemplate := asked.Requests[corev1.ResourceCPU]
	if err == nil && !inTemplate && limit.Sign() > 0 && limit.CmpInt64(int64(ptr.Deref(server.spec.Cores, 1))) < 0 {
		server.spec.CoreRequest, server.cpuRequestPath = new(limit.AsDec().String()), server.path.Child("coreLimit")
	} else if cpu, given := requested(asked, corev1.ResourceCPU); given {
		server.spec.CoreRequest, server.cpuRequestPath = new(cpu.AsDec().String()), server.path.Child("template")
	}
}

// fitServerMemory gives the server what its template asks for, but never less than its heap and overhead need.
func (r *resolver) fitServerMemory(resources *corev1.ResourceRequirements, asked corev1.ResourceRequirements) {
	floor := resources.Requests[corev1.ResourceMemory]
	for _, list := range []struct {
		name        string
		asked, into corev1.ResourceList
	}{{"requests", asked.Requests, resources.Requests}, {"limits", asked.Limits, resources.Limits}} {
		if memory, given := list.asked[corev1.ResourceMemory]; given && memory.Cmp(floor) >= 0 {
			floor = memory
		} else if given {
			r.warn(r.driver.containerPath.Child("resources", list.name).Key("memory"),
				"is raised to %s, which the server's memory and overhead need", floor.String())
		}
		list.into[corev1.ResourceMemory] = floor
	}
}

const defaultConnectPort = 15002

func (r *resolver) connectService(connect *v1alpha1.SparkConnect) (*corev1.Service, int32) {
	path := r.driver.path.Child("service")
	var base corev1.Service
	r.decode(path, connect.Spec.Server.Service, &base)
	if base.Namespace != "" && base.Namespace != connect.Namespace {
		r.warn(path.Child("metadata", "namespace"), "is ignored: the Service is in the namespace of its resource")
	}
	if len(base.Finalizers) > 0 {
		r.warn(path.Child("metadata", "finalizers"), "is ignored: nobody would remove them")
	}
	if base.Name != "" {
		r.check(path.Child("metadata", "name"), base.Name, validation.IsDNS1035Label(base.Name))
	}
	service := &corev1.Service{
		ObjectMeta: r.userMeta(
			cmp.Or(base.Name, serviceName(connect.Name, "server")), path.Child("metadata"), base.Labels, base.Annotations),
		Spec: base.Spec,
	}
	delete(service.Labels, stoker.SubmissionIDLabel)
	service.Spec.Selector = merged(base.Spec.Selector,
		map[string]string{v1alpha1.NameLabel: connect.Name, stoker.RoleLabel: v1alpha1.RoleServer})

	port := r.exposePort(&service.Spec, path.Child("spec"), connectPortName, "grpc", r.conf.port(connectPortKey, defaultConnectPort))
	if ui := r.conf.port("spark.ui.port", defaultUIPort); ui != 0 {
		r.exposePort(&service.Spec, path.Child("spec"), "web-ui", "http", ui)
	}
	return service, port
}
