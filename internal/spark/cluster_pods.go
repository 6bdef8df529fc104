package spark

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/digest"
)

const (
	sparkClass = "/opt/spark/bin/spark-class"
	// clusterConfDir leaves Spark's own conf directory to the image, or to a mount of the user's.
	clusterConfDir = "/opt/spark/cluster-conf"
	workerDir      = "/opt/spark/work"
	// minDaemonMemory, in MiB, is Spark's overhead and the smallest heap on which a daemon does anything.
	minDaemonMemory = minOverhead + 128
)

// daemon is the master or the workers while they are being built.
type daemon struct {
	*role
	given *apachev1.RoleSpec
	// root is the path of given. The role's own is that of the StatefulSet's spec.
	root  *field.Path
	set   appsv1.StatefulSetSpec
	ports []namedPort
}

type namedPort struct {
	name, appProtocol string
	number            int32
}

func (c *clusterResolver) loadDaemon(name string, given *apachev1.RoleSpec) *daemon {
	root := specPath.Child(name + "Spec")
	// A daemon has only a template, and none of the fields that override a driver's.
	d := &daemon{role: newRole(name, roleFields{path: root.Child("statefulSetSpec")}, &v1beta2.SparkPodSpec{}), given: given, root: root}
	c.decode(d.path, given.StatefulSetSpec, &d.set)
	d.pod = d.set.Template

	// Only the name makes a container Spark's, since a template may list nothing but sidecars.
	spec, path := &d.pod.Spec, d.path.Child("template", "spec")
	c.checkVolumeNames(path.Child("volumes"), spec.Volumes)
	chosen, names := containerIndex(spec.Containers, name), sets.New(name)
	d.containerPath = path.Child("containers").Index(max(chosen, 0))
	for i, container := range spec.Containers {
		if i != chosen {
			c.checkDaemonSidecar(d, path.Child("containers").Index(i), container, names)
		}
	}
	for i, container := range spec.InitContainers {
		c.checkDaemonSidecar(d, path.Child("initContainers").Index(i), container, names)
	}
	d.container.Name = name
	if chosen >= 0 {
		d.container = spec.Containers[chosen]
		c.recordMounts(d.role, d.containerPath, d.container.VolumeMounts)
		spec.Containers = slices.Delete(spec.Containers, chosen, chosen+1)
	}
	c.dropManagedDaemonFields(d)
	c.applyDefaultTemplates(d.role, name == apachev1.RoleWorker, nil)
	return d
}

func (c *clusterResolver) checkDaemonSidecar(d *daemon, path *field.Path, container corev1.Container, names sets.Set[string]) {
	if strings.TrimSpace(container.Image) == "" {
		c.require(path.Child("image"), "only the container named %s, in which Spark runs, may leave it out", d.name)
		return
	}
	c.checkTemplateContainer(d.role, path, container, names)
}

// dropManagedDaemonFields removes the fields that Stoker sets itself, with a warning.
func (c *clusterResolver) dropManagedDaemonFields(d *daemon) {
	set, spec, path := &d.set, &d.pod.Spec, d.path.Child("template", "spec")
	for _, ignored := range []struct {
		given bool
		path  *field.Path
		why   string
	}{
		{set.Replicas != nil, d.path.Child("replicas"),
			"there is one master, and spec.clusterTolerations.instanceConfig counts the workers"},
		{set.Selector != nil, d.path.Child("selector"), "Stoker selects the pods of this cluster alone"},
		{set.ServiceName != "", d.path.Child("serviceName"), "Stoker names its own Service"},
		{set.Ordinals != nil, d.path.Child("ordinals"), "the first pods, counted from 0, get the reserved quota"},
		{set.PodManagementPolicy == appsv1.OrderedReadyPodManagement, d.path.Child("podManagementPolicy"),
			"a pod that waits for quota would hold up the rest"},
		{set.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType || set.UpdateStrategy.RollingUpdate != nil,
			d.path.Child("updateStrategy"), "Stoker replaces the pods itself"},
		{spec.RestartPolicy != "" && spec.RestartPolicy != corev1.RestartPolicyAlways,
			path.Child("restartPolicy"), "the pods of a StatefulSet always restart"},
		{len(d.container.Command) > 0, d.containerPath.Child("command"), "Stoker starts Spark through the image's entrypoint"},
		{len(d.container.Args) > 0, d.containerPath.Child("args"), "Stoker starts Spark through the image's entrypoint"},
	} {
		if ignored.given {
			c.warn(ignored.path, "is ignored: %s", ignored.why)
		}
	}
	d.container.Command, d.container.Args = nil, nil

	// The other rules are a driver's, except for the restart policy.
	spec.RestartPolicy = ""
	c.dropManagedTemplateFields(d.role, d.path.Child("template"))
	spec.RestartPolicy = corev1.RestartPolicyAlways
}

// prepareDaemon does what the master and the workers have in common.
func (c *clusterResolver) prepareDaemon(d *daemon, configMap string) {
	spec, container := &d.pod.Spec, &d.container
	container.Image = c.image(d)
	if spec.DeprecatedServiceAccount == "" {
		spec.ServiceAccountName = c.orDefault(spec.ServiceAccountName, d.name+" service account", c.policies.ServiceAccount())
	}
	container.ImagePullPolicy = cmp.Or(container.ImagePullPolicy,
		choice(c.conf, pullPolicyKey, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever))
	for _, name := range c.conf.list(pullSecretsKey) {
		secret := corev1.LocalObjectReference{Name: name}
		if c.checkName(c.conf.origin(pullSecretsKey), name) && !slices.Contains(spec.ImagePullSecrets, secret) {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, secret)
		}
	}
	c.resolvePlacement(d.role)
	c.resolveDaemonResources(d)
	for i, env := range container.Env {
		c.checkEnv(d.containerPath.Child("env").Index(i), env)
	}
	for _, port := range d.ports {
		c.addPort(d.role, d.containerPath.Child("ports"),
			corev1.ContainerPort{Name: port.name, ContainerPort: port.number, Protocol: corev1.ProtocolTCP})
	}
	addTCPProbes(container, d.ports[0].number)
	// A Service named spark-master would set SPARK_MASTER_PORT to a URL, on which Spark dies.
	spec.EnableServiceLinks = cmp.Or(spec.EnableServiceLinks, new(false))

	for _, name := range sortedKeys(d.mountOrigins) {
		claimed := slices.ContainsFunc(d.set.VolumeClaimTemplates, func(claim corev1.PersistentVolumeClaim) bool {
			return claim.Name == name
		})
		if !claimed && volumeIndex(spec.Volumes, name) < 0 {
			c.invalid(d.mountOrigins[name], name, "the %s has neither a volume nor a volume claim template with this name", d.name)
		}
	}
	c.attach(d.role, nil, configMapSource(configMap),
		corev1.VolumeMount{Name: "spark-cluster-conf", MountPath: clusterConfDir, ReadOnly: true})
	c.ensurePasswdEntry(d.role)
}

func (c *clusterResolver) resolveDaemonResources(d *daemon) {
	resources, path := &d.container.Resources, d.containerPath.Child("resources")
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	for _, need := range []struct {
		name            corev1.ResourceName
		fallback, least resource.Quantity
	}{
		{corev1.ResourceCPU, resource.MustParse("1"), resource.MustParse("1m")},
		{corev1.ResourceMemory, sizeQuantity(defaultHeap + minOverhead), sizeQuantity(minDaemonMemory)},
	} {
		request, given := requested(*resources, need.name)
		if !given {
			request = need.fallback
		}
		if request.Cmp(need.least) < 0 {
			c.invalid(path.Child("requests").Key(string(need.name)), request.String(), "must be at least %s", need.least.String())
		}
		if limit, limited := resources.Limits[need.name]; limited && limit.Cmp(request) < 0 {
			c.invalid(path.Child("limits").Key(string(need.name)), limit.String(), "is below the request of %s", request.String())
		}
		resources.Requests[need.name] = request
	}
}

// Both daemons get arguments and no command, so that the image's entrypoint still sets up the user and Java.
// Their configuration is a file, which keeps it from any shell and its secrets out of the pod's spec.

func (c *clusterResolver) launchMaster() {
	d := c.master
	if envIndex(d.container.Env, "SPARK_DAEMON_MEMORY") < 0 {
		heap := maxHeapFor(mebibytes(d.container.Resources.Requests[corev1.ResourceMemory]))
		d.setEnv(corev1.EnvVar{Name: "SPARK_DAEMON_MEMORY", Value: formatSize(heap)})
	}
	d.container.Args = []string{
		sparkClass, "org.apache.spark.deploy.master.Master",
		"--port", strconv.Itoa(masterPort), "--webui-port", strconv.Itoa(int(d.ports[0].number)),
		"--properties-file", clusterConfDir + "/" + PropertiesKey,
	}
}

// launchWorker tells the worker its size. Left to itself it would offer all of its node.
func (c *clusterResolver) launchWorker() {
	d := c.worker
	requests := d.container.Resources.Requests
	cores := int64(min(max(requests.Cpu().AsApproximateFloat64(), 1), math.MaxInt32))
	cores = c.workerOffer(d, "SPARK_WORKER_CORES", cores, func(text string) (int64, error) { return strconv.ParseInt(text, 10, 32) })
	memory := c.workerOffer(d, "SPARK_WORKER_MEMORY", maxHeapFor(mebibytes(*requests.Memory())),
		func(text string) (int64, error) { return parseSize(text, 1) })
	if memory < minHeap {
		c.warn(d.containerPath.Child("resources", "requests").Key("memory"), "leaves %dm to offer, and an executor needs at least %dm",
			memory, minHeap)
	}

	if d.mountAt(workerDir) == nil {
		c.attach(d.role, nil, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
			corev1.VolumeMount{Name: "spark-work", MountPath: workerDir})
	}
	if dirs := d.localDirs(); len(dirs) > 0 && envIndex(d.container.Env, envLocalDirs) < 0 {
		d.setEnv(corev1.EnvVar{Name: envLocalDirs, Value: strings.Join(dirs, ",")})
	}
	d.container.Args = []string{
		sparkClass, "org.apache.spark.deploy.worker.Worker",
		"--cores", strconv.FormatInt(cores, 10), "--memory", formatSize(memory), "--webui-port", strconv.Itoa(int(d.ports[0].number)),
		"--properties-file", clusterConfDir + "/" + PropertiesKey, c.result.MasterURL,
	}
}

// workerOffer returns what a worker offers to Spark: most, unless the environment variable sets a lower value.
func (c *clusterResolver) workerOffer(d *daemon, variable string, most int64, parse func(string) (int64, error)) int64 {
	at := envIndex(d.container.Env, variable)
	if at < 0 {
		return most
	}
	if value, err := parse(d.container.Env[at].Value); err == nil && value >= 1 && value <= most {
		return value
	}
	c.warn(d.containerPath.Child("env").Index(at),
		"is ignored: %s can only lower what the worker's requests allow, with a literal value", variable)
	d.container.Env = slices.Delete(d.container.Env, at, at+1)
	return most
}

func (c *clusterResolver) selector(d *daemon) map[string]string {
	return map[string]string{apachev1.NameLabel: c.cluster.Name, stoker.RoleLabel: d.name}
}

// roleMeta is the metadata of a daemon's StatefulSet or Service.
func (c *clusterResolver) roleMeta(d *daemon, suffix string, path *field.Path, given apachev1.Metadata) metav1.ObjectMeta {
	meta := c.userMeta(c.cluster.Name+"-"+d.name+suffix, path, given.Labels, given.Annotations)
	meta.Labels = merged(meta.Labels, c.selector(d), c.versionLabel())
	return meta
}

func (c *clusterResolver) versionLabel() map[string]string {
	return map[string]string{versionLabel: strings.TrimSpace(c.cluster.Spec.RuntimeVersions.SparkVersion)}
}

func (c *clusterResolver) statefulSet(d *daemon, replicas int32) *appsv1.StatefulSet {
	template, path := d.assemble(), d.path.Child("template", "metadata")
	template.Labels = merged(inheritedLabels(c.cluster.Labels), c.labels(isReservedLabel, entriesOf(template.Labels, path.Child("labels"))),
		c.identity, c.selector(d), c.versionLabel(), map[string]string{stoker.LaunchedLabel: "true"})
	template.Annotations = merged(c.annotations(entriesOf(template.Annotations, path.Child("annotations"))),
		map[string]string{stoker.SpecHashAnnotation: c.revision(d)})
	forbidEscalation(template.Spec.Containers)
	forbidEscalation(template.Spec.InitContainers)

	set := &appsv1.StatefulSet{ObjectMeta: c.roleMeta(d, "", d.root.Child("statefulSetMetadata"), d.given.StatefulSetMetadata), Spec: d.set}
	set.Spec.Template, set.Spec.Replicas, set.Spec.Ordinals = template, &replicas, nil
	set.Spec.Selector, set.Spec.ServiceName = &metav1.LabelSelector{MatchLabels: c.selector(d)}, set.Name+"-svc"
	// A pod that waits for quota would wedge both an ordered start and a rolling update.
	set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	set.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
	return set
}

// revision identifies what a daemon's pods were made from. It hashes the spec and not its rendering, so that
// neither an upgrade of Stoker nor a new label on the resource replaces any pod.
func (c *clusterResolver) revision(d *daemon) string {
	parts := []string{string(c.cluster.UID), c.cluster.Spec.RuntimeVersions.SparkVersion, EncodeProperties(c.cluster.Spec.SparkConf)}
	if given := d.given.StatefulSetSpec; given != nil {
		parts = append(parts, string(given.Raw))
	}
	if d == c.worker {
		parts = append(parts, c.result.MasterURL)
	}
	return digest.Of(parts...)
}

// forbidEscalation sets allowPrivilegeEscalation to false wherever it is unset and Kubernetes allows that.
func forbidEscalation(containers []corev1.Container) {
	for i := range containers {
		context := cmp.Or(containers[i].SecurityContext, &corev1.SecurityContext{})
		privileged := context.Privileged != nil && *context.Privileged
		admin := context.Capabilities != nil && slices.ContainsFunc(context.Capabilities.Add, func(name corev1.Capability) bool {
			return strings.HasSuffix(string(name), "SYS_ADMIN")
		})
		if context.AllowPrivilegeEscalation == nil && !privileged && !admin {
			context.AllowPrivilegeEscalation = new(false)
		}
		containers[i].SecurityContext = context
	}
}
