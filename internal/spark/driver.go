package spark

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Where the driver finds its files.
const (
	confDir = "/opt/spark/conf"
	// propertiesDir takes the place of confDir for a driver that keeps its own.
	propertiesDir  = "/opt/spark/properties"
	templateDir    = "/opt/spark/pod-template"
	confVolumeName = "spark-conf-volume-driver"
)

const defaultUIPort = 4040

// driverPorts are the ports that a driver listens on. 0 is one that it picks at random.
type driverPorts struct{ rpc, blockManager, ui, connect int32 }

// resolveNetwork declares the driver's ports and plans the headless Service through which executors reach it.
func (r *resolver) resolveNetwork() driverPorts {
	const (
		rpcKey          = "spark.driver.port"
		blockManagerKey = "spark.driver.blockManager.port"
		uiKey           = "spark.ui.port"
	)
	ports := driverPorts{
		rpc:          r.conf.port(rpcKey, 7078),
		blockManager: r.conf.port(blockManagerKey, r.conf.port("spark.blockManager.port", 7079)),
		ui:           r.conf.port(uiKey, defaultUIPort),
		connect:      r.conf.port(connectPortKey, defaultConnectPort),
	}
	r.conf.setDefault(rpcKey, strconv.Itoa(int(ports.rpc)))
	r.conf.setDefault(blockManagerKey, strconv.Itoa(int(ports.blockManager)))

	service := r.headlessService()
	declared := slices.Clone(r.driver.container.Ports)
	for _, port := range []struct {
		name, key string
		number    int32
		listens   bool
	}{
		{"driver-rpc-port", rpcKey, ports.rpc, true},
		{"blockmanager", blockManagerKey, ports.blockManager, true},
		{"spark-ui", uiKey, ports.ui, !strings.EqualFold(r.conf.get("spark.ui.enabled"), "false")},
		{"spark-connect", connectPortKey, ports.connect, r.servesConnect()},
	} {
		if port.number == 0 || slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.number }) {
			continue
		}
		service.Spec.Ports = append(service.Spec.Ports, servicePort(port.name, port.number, port.number))
		if r.driver.pod.Spec.HostNetwork && !port.listens {
			continue // Declaring it would claim it on the node, and keep a second driver off.
		}
		// Keep the user's declaration if there is one.
		if !slices.ContainsFunc(declared, func(p corev1.ContainerPort) bool {
			return p.Name == port.name || p.ContainerPort == port.number
		}) {
			r.addPort(r.driver, r.conf.origin(port.key),
				corev1.ContainerPort{Name: port.name, ContainerPort: port.number, Protocol: corev1.ProtocolTCP})
		}
	}
	r.conf.set("spark.driver.host", service.Name+"."+r.meta.Namespace+".svc", nil)
	r.plan.before = append(r.plan.before, service)
	return ports
}

// servesConnect reports whether the spec shows that the driver listens for Spark Connect clients.
func (r *resolver) servesConnect() bool {
	return text(r.spec.MainClass) == connectServerClass || r.conf.has(connectPortKey) ||
		strings.Contains(r.conf.get(pluginsKey), "SparkConnectPlugin") || strings.EqualFold(r.conf.get("spark.api.mode"), "connect")
}

func (r *resolver) headlessService() *corev1.Service {
	const prefix = k8s + "driver.service."
	r.conf.setAll(prefix+"label.", r.spec.Driver.ServiceLabels, r.driver.path.Child("serviceLabels"))
	r.conf.setAll(prefix+"annotation.", r.spec.Driver.ServiceAnnotations, r.driver.path.Child("serviceAnnotations"))
	labels := merged(r.labels(isReservedLabel, r.conf.entries(prefix+"label.")),
		map[string]string{stoker.ApplicationIDLabel: r.plan.ApplicationID})
	service := &corev1.Service{
		ObjectMeta: r.childMeta(r.attemptName("driver-svc"), labels, r.annotations(r.conf.entries(prefix+"annotation."))),
		Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone,
			Selector:  map[string]string{stoker.ApplicationIDLabel: r.plan.ApplicationID, stoker.RoleLabel: stoker.RoleDriver},
			// A probe or a sidecar must not hide the driver from its executors.
			PublishNotReadyAddresses: true,
		},
	}
	if key := prefix + "publishNotReadyAddresses"; r.conf.given(key) {
		service.Spec.PublishNotReadyAddresses = r.conf.boolean(key)
	}
	policy := choice(r.conf, prefix+"ipFamilyPolicy",
		corev1.IPFamilyPolicySingleStack, corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack)
	if policy != "" {
		service.Spec.IPFamilyPolicy = &policy
	}
	for _, family := range r.conf.list(prefix + "ipFamilies") {
		service.Spec.IPFamilies = append(service.Spec.IPFamilies,
			pick(r.findings, r.conf.origin(prefix+"ipFamilies"), family, corev1.IPv4Protocol, corev1.IPv6Protocol))
	}
	return service
}

func servicePort(name string, port, target int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: port, TargetPort: intstr.FromInt32(target), Protocol: corev1.ProtocolTCP}
}

// prepareDriver sets what the image's entrypoint needs. The command stays unset, so that any vendor's entrypoint works.
func (r *resolver) prepareDriver(p program) {
	driver := r.driver
	r.conf.setIfGiven(driverPodNameKey, text(r.spec.Driver.PodName), driver.path.Child("podName"))
	r.conf.setDefault(driverPodNameKey, r.driverPodName())
	r.checkName(r.conf.origin(driverPodNameKey), r.driverPodName())
	r.conf.remove(driver.key("podTemplateContainerName"))

	args := append(driver.container.Args, "driver")
	if user := text(r.spec.ProxyUser); user != "" {
		args = append(args, "--proxy-user", user)
	}
	args = append(args, "--properties-file", r.propertiesFile())
	if p.class != "" {
		args = append(args, "--class", p.class)
	}
	driver.container.Args = append(append(args, p.file), r.spec.Arguments...)

	driver.launchEnv = append(driver.launchEnv, fieldEnv(envBindAddress, "status.podIP"))
	if p.language == languagePython {
		if python := r.conf.get("spark.pyspark.python"); python != "" {
			driver.addLaunchEnv("PYSPARK_PYTHON", python)
		}
		if python := r.conf.get("spark.pyspark.driver.python", "spark.pyspark.python"); python != "" {
			driver.addLaunchEnv("PYSPARK_DRIVER_PYTHON", python)
		}
	}
	if !r.spec.OwnEnvironment {
		driver.addLaunchEnv(envConfDir, confDir)
	}

	// The two files are mounted apart because the driver copies all of its conf directory to executors.
	r.plan.confMeta = r.childMeta(r.attemptName("conf-map"), nil, nil)
	r.attach(driver, nil, configMapSource(r.plan.confMeta.Name, corev1.KeyToPath{Key: PropertiesKey, Path: PropertiesKey}),
		corev1.VolumeMount{Name: confVolumeName, MountPath: r.propertiesDir()})
	r.attach(driver, nil, configMapSource(r.plan.confMeta.Name, corev1.KeyToPath{Key: ExecutorTemplateKey, Path: ExecutorTemplateKey}),
		corev1.VolumeMount{Name: "pod-template-volume", MountPath: templateDir})
	r.prepareForDefaults()
}

// propertiesDir is where the driver mounts the plan's properties.
func (r *resolver) propertiesDir() string {
	if r.spec.OwnEnvironment {
		return propertiesDir
	}
	return confDir
}

func (r *resolver) finishDriver() {
	pod := r.driver.assemble()
	pod.Name, pod.Namespace = r.driverPodName(), r.meta.Namespace
	pod.OwnerReferences = []metav1.OwnerReference{r.owner}
	r.plan.Driver = &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
}
