package spark

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
)

const (
	// maxClusterName keeps <name>-worker-<revision hash>, a label value on the pods, within 63 characters.
	maxClusterName     = 45
	versionPlaceholder = "{{SPARK_VERSION}}"
	masterPort         = 7077
	restPrefix         = "spark.master.rest."
)

// ClusterPlan is a standalone cluster, with every default settled.
type ClusterPlan struct {
	Warnings []Warning
	// MasterURL is what clients pass as --master.
	MasterURL string
	// Properties is the configuration of the master and the workers. It may hold secrets, so do not log it.
	Properties map[string]string
	// Sources says where the values came from.
	Sources func() []Source
	Workers WorkerBounds

	// Persistent are the objects that cost no quota, and stay while the cluster is stopped: the ConfigMap,
	// the Services and the network policies.
	Persistent []client.Object
	// Master and Worker have the Spark container first. Their templates carry stoker.SpecHashAnnotation,
	// which changes whenever the pods must be replaced.
	Master, Worker *appsv1.StatefulSet
	// PerRun are the autoscaler and the disruption budget, if any. They are created and deleted with the workers' StatefulSet.
	PerRun []client.Object
}

// WorkerBounds says how many workers a cluster has.
type WorkerBounds struct {
	// Floor is the number that the base Workload reserves, and that a healthy cluster has ready.
	Floor int32
	// Initial lies from Min to Max. An autoscaler moves between the two if they differ.
	Min, Initial, Max int32
}

// clusterResolver turns a SparkCluster into a ClusterPlan.
type clusterResolver struct {
	*builder
	cluster        *apachev1.SparkCluster
	master, worker *daemon
	result         *ClusterPlan
}

// ResolveCluster plans a standalone cluster. It returns either a plan or the reasons, by field, why it cannot run.
func ResolveCluster(cluster *apachev1.SparkCluster, run Run) (*ClusterPlan, field.ErrorList) {
	if errs := CheckSize(specPath, cluster.Spec); len(errs) > 0 {
		return nil, errs
	}
	c := &clusterResolver{
		builder: newBuilder(&cluster.ObjectMeta, apachev1.SparkClusterKind, apachev1.NameLabel, run),
		cluster: cluster,
		result:  &ClusterPlan{},
	}
	if len(cluster.Name) > maxClusterName {
		c.refuse(namePath, "must be at most %d characters, because the StatefulSets are named after it", maxClusterName)
	} else {
		c.check(namePath, cluster.Name, validation.IsDNS1035Label(cluster.Name))
	}
	c.limit(field.NewPath("metadata", "labels"), len(cluster.Labels), stoker.MaxListLength)
	c.limit(c.conf.origin(pullSecretsKey), listLength(cluster.Spec.SparkConf[pullSecretsKey]), stoker.MaxListLength)
	c.master = c.loadDaemon(apachev1.RoleMaster, &cluster.Spec.MasterSpec)
	c.worker = c.loadDaemon(apachev1.RoleWorker, &cluster.Spec.WorkerSpec.RoleSpec)
	if len(c.errs) == 0 {
		c.resolveCluster()
	}
	errs, warnings := c.report(&cluster.Spec)
	if len(errs) > 0 {
		return nil, errs
	}
	c.result.Warnings = warnings
	return c.result, nil
}

func (c *clusterResolver) resolveCluster() {
	plan := c.result
	c.loadClusterConf()
	plan.Workers = c.resolveWorkerBounds()

	c.master.ports = []namedPort{{"web", "http", c.fixedPort("spark.master.ui.port", 8080)}, {"spark", "tcp", masterPort}}
	if c.conf.boolean(restPrefix + "enabled") {
		c.master.ports = append(c.master.ports, namedPort{"rest", "http", c.fixedPort(restPrefix+"port", 6066)})
	}
	c.worker.ports = []namedPort{{"web", "http", c.fixedPort("spark.worker.ui.port", 8081)}}
	masterService, servicePorts := c.service(c.master)
	workerService, _ := c.service(c.worker)
	// Without the cluster's DNS suffix, which differs from cluster to cluster.
	plan.MasterURL = fmt.Sprintf("spark://%s.%s.svc:%d", masterService.Name, c.cluster.Namespace, servicePorts["spark"])

	configMap := &corev1.ConfigMap{ObjectMeta: c.childMeta(c.cluster.Name+"-cluster-conf", nil, nil)}
	c.prepareDaemon(c.master, configMap.Name)
	c.prepareDaemon(c.worker, configMap.Name)
	c.launchMaster()
	c.launchWorker()
	plan.Master, plan.Worker = c.statefulSet(c.master, 1), c.statefulSet(c.worker, plan.Workers.Initial)
	c.checkAmounts(c.master.role, &plan.Master.Spec.Template.Spec, 1, c.master.path)
	c.checkAmounts(c.worker.role, &plan.Worker.Spec.Template.Spec, plan.Workers.Floor, instanceConfigPath)

	c.checkPolicyLimits()

	plan.Properties, plan.Sources = c.conf.values, c.listSources
	configMap.Data = map[string]string{PropertiesKey: EncodeProperties(plan.Properties)}
	if size := len(configMap.Data[PropertiesKey]); size > maxConfSize {
		c.refuse(specPath.Child("sparkConf"), "comes to %d bytes, and must be at most %d to fit in a ConfigMap", size, maxConfSize)
	}
	plan.Persistent = []client.Object{configMap, masterService, workerService, c.networkPolicy(c.master), c.networkPolicy(c.worker)}
	plan.PerRun = append(c.autoscaler(), c.disruptionBudget()...)
}

// clusterKubernetesKeys are those of Spark's Kubernetes backend that mean something for a standalone cluster's pods.
var clusterKubernetesKeys = kubernetesKeys(
	`container\.image(\.pull(Policy|Secrets))?|((master|worker)\.)?(scheduler\.name|node\.selector\..*)|namespace`)

var imageReference = regexp.MustCompile(`^[^\s{}]*[^\s{}:@-]$`)

func (c *clusterResolver) loadClusterConf() {
	spec := &c.cluster.Spec
	c.conf.load(c.policies, spec.SparkConf, func(key, _ string, from *field.Path) bool {
		switch {
		case !strings.HasPrefix(key, "spark."):
			c.warn(from, `is ignored: Spark reads only keys that start with "spark."`)
		case strings.HasPrefix(key, k8s) && !clusterKubernetesKeys.MatchString(key):
			c.warn(from, "is ignored: a standalone cluster does not read it; shape the pods with statefulSetSpec.template")
		default:
			return true
		}
		return false
	})
	c.conf.set(k8s+"namespace", c.cluster.Namespace, nil)
	c.conf.setDefault("spark.shuffle.service.enabled", "true")
	// Otherwise workers keep calling the address of a master pod that is gone.
	c.conf.setDefault("spark.worker.preferConfiguredMasterAddress", "true")
	// The REST port runs any code that it is sent, so it stays shut unless the user has configured it.
	c.conf.setDefault(restPrefix+"enabled", strconv.FormatBool(len(c.conf.under(restPrefix)) > 0))

	versions := specPath.Child("runtimeVersions")
	version := strings.TrimSpace(spec.RuntimeVersions.SparkVersion)
	c.check(versions.Child("sparkVersion"), version, validation.IsValidLabelValue(version))
	if spec.RuntimeVersions.ScalaVersion != "" {
		c.warn(versions.Child("scalaVersion"), "has no effect: the image decides")
	}
	if spec.RuntimeVersions.JDKVersion != "" {
		c.warn(versions.Child("jdkVersion"), "has no effect: the image decides")
	}
}

// image is the conf's if it names one, else the template's, else a policy's, else Apache's own.
func (c *clusterResolver) image(d *daemon) string {
	fromConf, fromTemplate := c.conf.get(imageKey), strings.TrimSpace(d.container.Image)
	if fromConf != "" && fromTemplate != "" && fromConf != fromTemplate {
		c.warn(d.containerPath.Child("image"), "is overridden by %s", c.conf.origin(imageKey))
	}
	image := cmp.Or(c.orDefault(cmp.Or(fromConf, fromTemplate), d.name+" image", c.policies.Image()), "apache/spark:"+versionPlaceholder)
	version := strings.TrimSpace(c.cluster.Spec.RuntimeVersions.SparkVersion)
	if version == "" && strings.Contains(image, versionPlaceholder) {
		c.require(specPath.Child("runtimeVersions", "sparkVersion"), "the image %s is named after it", image)
		return image
	}
	image = strings.ReplaceAll(image, versionPlaceholder, version)
	if !imageReference.MatchString(image) {
		path := c.conf.origin(imageKey)
		if fromConf == "" {
			path = d.containerPath.Child("image")
		}
		c.invalid(path, image, "must name an image; the only placeholder is %s", versionPlaceholder)
	}
	return image
}

func (c *clusterResolver) fixedPort(key string, fallback int32) int32 {
	return c.conf.integer(key, fallback, 1, 65535)
}

var instanceConfigPath = specPath.Child("clusterTolerations", "instanceConfig")

func (c *clusterResolver) resolveWorkerBounds() WorkerBounds {
	given, path := c.cluster.Spec.ClusterTolerations.InstanceConfig, instanceConfigPath
	least, most := given.MinWorkers, given.MaxWorkers
	switch {
	case min(given.InitWorkers, least, most) < 0:
		c.refuse(path, "the numbers of workers must not be negative")
	case most == 0:
		least = max(least, given.InitWorkers)
		most = least
	case least > most:
		c.invalid(path.Child("minWorkers"), strconv.Itoa(int(least)), "must not be above maxWorkers, which is %d", most)
	}
	if most == 0 {
		c.warn(path, "asks for no workers, so the cluster can run no job")
	}
	// An autoscaler does not act on a StatefulSet of none.
	bounds := WorkerBounds{Floor: least, Min: max(least, min(most, 1)), Max: most}
	bounds.Initial = min(max(given.InitWorkers, bounds.Min), most)
	if given.InitWorkers != 0 && given.InitWorkers != bounds.Initial {
		c.warn(path.Child("initWorkers"), "lies outside minWorkers and maxWorkers, so %d is used", bounds.Initial)
	}
	return bounds
}
