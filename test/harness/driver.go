package harness

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Driver plays Spark in one driver pod. It reads the files that the pod mounts and makes executors
// from them by Spark's rules, sharing no code with the operator.
type Driver struct {
	Pod *corev1.Pod
	// Conf is the content of spark.properties.
	Conf map[string]string

	env    *Env
	lastID int
}

// Driver starts playing Spark in a pod that exists.
func (e *Env) Driver(podName string) *Driver {
	GinkgoHelper()
	d := &Driver{env: e, Pod: e.Pod(podName)}
	Expect(d.Pod).NotTo(BeNil(), "there is no pod %s", podName)
	container := SparkContainer(d.Pod)
	args := slices.Concat(container.Command, container.Args)
	flag := slices.Index(args, "--properties-file")
	Expect(flag).To(BeNumerically(">=", 0), "the driver has no --properties-file in %q", args)
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	conf, err := loader.LoadBytes([]byte(d.ReadFile(sourceOf(d.Pod, args[flag+1]))))
	Expect(err).NotTo(HaveOccurred())
	d.Conf = conf.Map()
	return d
}

// sourceOf returns the file that an init container joins with spark-defaults.conf to make this one, or else the file itself.
func sourceOf(pod *corev1.Pod, file string) string {
	for _, container := range pod.Spec.InitContainers {
		if at := slices.Index(container.Command, file); at > 0 {
			return container.Command[at-1]
		}
	}
	return file
}

// ReadFile reads a file that the Spark container has from a ConfigMap.
func (d *Driver) ReadFile(file string) string {
	GinkgoHelper()
	for _, mount := range SparkContainer(d.Pod).VolumeMounts {
		rest, mounted := strings.CutPrefix(file+"/", path.Clean(mount.MountPath)+"/")
		if !mounted {
			continue
		}
		inVolume := path.Join(mount.SubPath, rest)
		for _, source := range configMapSources(d.Pod, mount.Name) {
			key := inVolume
			if len(source.Items) > 0 {
				i := slices.IndexFunc(source.Items, func(item corev1.KeyToPath) bool { return item.Path == inVolume })
				if i < 0 {
					continue
				}
				key = source.Items[i].Key
			}
			var configMap corev1.ConfigMap
			if d.env.Get(source.Name, &configMap) && configMap.Data[key] != "" {
				return configMap.Data[key]
			}
		}
	}
	Fail(fmt.Sprintf("no ConfigMap gives pod %s the file %s", d.Pod.Name, file))
	return ""
}

func configMapSources(pod *corev1.Pod, volumeName string) []corev1.ConfigMapProjection {
	var sources []corev1.ConfigMapProjection
	for _, volume := range pod.Spec.Volumes {
		if volume.Name == volumeName && volume.ConfigMap != nil {
			sources = append(sources,
				corev1.ConfigMapProjection{LocalObjectReference: volume.ConfigMap.LocalObjectReference, Items: volume.ConfigMap.Items})
		}
		if volume.Name == volumeName && volume.Projected != nil {
			for _, source := range volume.Projected.Sources {
				if source.ConfigMap != nil {
					sources = append(sources, *source.ConfigMap)
				}
			}
		}
	}
	return sources
}

// AddExecutors creates the next n executors and returns their names. An edit changes each pod
// first, as a resource profile in application code can.
func (d *Driver) AddExecutors(n int, edits ...func(*corev1.Pod)) []string {
	GinkgoHelper()
	var names []string
	for range n {
		pod := d.NextExecutor()
		for _, edit := range edits {
			edit(pod)
		}
		// Kueue's webhook refuses a pod until its cache has the owner. Spark tries again too.
		Eventually(func() error { return d.env.Client.Create(d.env.Ctx, pod) }).Should(Succeed())
		names = append(names, pod.Name)
	}
	return names
}

// NextExecutor builds the pod of the next executor without creating it.
func (d *Driver) NextExecutor() *corev1.Pod {
	GinkgoHelper()
	d.lastID++
	id := strconv.Itoa(d.lastID)
	pod := &corev1.Pod{}
	if file := d.k8s("executor.podTemplateFile"); file != "" {
		Expect(yaml.Unmarshal([]byte(d.ReadFile(file)), pod)).To(Succeed())
	}
	prefix := cmp.Or(d.k8s("executor.podNamePrefix"), d.Pod.Name+"-"+string(d.Pod.UID)[:8])
	pod.Name, pod.Namespace = prefix+"-exec-"+id, d.Pod.Namespace
	pod.Labels = merged(pod.Labels, d.under("executor.label."), map[string]string{
		stoker.RoleLabel:                stoker.RoleExecutor,
		stoker.ApplicationIDLabel:       d.Conf["spark.app.id"],
		stoker.ExecutorIDLabel:          id,
		"spark-exec-resourceprofile-id": "0",
	})
	pod.Annotations = merged(pod.Annotations, d.under("executor.annotation."))
	pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{
		APIVersion: "v1", Kind: "Pod", Name: d.Pod.Name, UID: d.Pod.UID, Controller: new(true),
	})
	spec := &pod.Spec
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.NodeSelector = merged(spec.NodeSelector, d.under("node.selector."), d.under("executor.node.selector."))
	spec.SchedulerName = cmp.Or(d.k8s("executor.scheduler.name"), d.k8s("scheduler.name"), spec.SchedulerName)
	spec.ServiceAccountName = cmp.Or(spec.DeprecatedServiceAccount, d.k8s("authenticate.executor.serviceAccountName"),
		d.k8s("authenticate.driver.serviceAccountName"), spec.ServiceAccountName)

	// Spark takes its container out of the template, and puts it back last.
	container := corev1.Container{Name: "spark-kubernetes-executor"}
	if len(spec.Containers) > 0 {
		i := max(0, slices.IndexFunc(spec.Containers, func(c corev1.Container) bool {
			return c.Name == d.k8s("executor.podTemplateContainerName")
		}))
		container = spec.Containers[i]
		spec.Containers = slices.Delete(spec.Containers, i, i+1)
	}
	container.Image = cmp.Or(d.k8s("executor.container.image"), d.k8s("container.image"))
	container.Args = append(container.Args, "executor")
	d.size(&container.Resources)
	spec.Containers = append(spec.Containers, container)
	return pod
}

func (d *Driver) size(r *corev1.ResourceRequirements) {
	GinkgoHelper()
	memory := *resource.NewQuantity(d.executorMiB()<<20, resource.BinarySI)
	cpu := resource.MustParse(cmp.Or(d.k8s("executor.request.cores"), d.Conf["spark.executor.cores"], "1"))
	r.Requests = merged(r.Requests, corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory})
	r.Limits = merged(r.Limits, corev1.ResourceList{corev1.ResourceMemory: memory})
	if limit := d.k8s("executor.limit.cores"); limit != "" {
		r.Limits[corev1.ResourceCPU] = resource.MustParse(limit)
	}
	for key, amount := range d.Conf {
		if match := resourceAmount.FindStringSubmatch(key); match != nil {
			vendor := d.Conf["spark.executor.resource."+match[1]+".vendor"]
			r.Limits[corev1.ResourceName(vendor+"/"+match[1])] = resource.MustParse(amount)
		}
	}
}

func (d *Driver) executorMiB() int64 {
	GinkgoHelper()
	heap := d.mebibytes("spark.executor.memory", "1g")
	factor, err := strconv.ParseFloat(cmp.Or(d.Conf["spark.executor.memoryOverheadFactor"], d.k8s("memoryOverheadFactor"), "0.1"), 64)
	Expect(err).NotTo(HaveOccurred())
	overhead := max(int64(factor*float64(heap)), d.mebibytes("spark.executor.minMemoryOverhead", "384m"))
	total := heap + d.mebibytes("spark.executor.memoryOverhead", fmt.Sprintf("%dm", overhead))
	if strings.EqualFold(d.Conf["spark.memory.offHeap.enabled"], "true") {
		total += d.mebibytes("spark.memory.offHeap.size", "0m")
	}
	if d.k8s("resource.type") == "python" {
		total += d.mebibytes("spark.executor.pyspark.memory", "0m")
	}
	return total
}

var (
	sparkSize      = regexp.MustCompile(`^(\d+)([kmgt])b?$`)
	resourceAmount = regexp.MustCompile(`^spark\.executor\.resource\.([^.]+)\.amount$`)
)

// mebibytes refuses a bare number, which Spark reads as bytes in some places and as MiB in others.
func (d *Driver) mebibytes(key, fallback string) int64 {
	GinkgoHelper()
	match := sparkSize.FindStringSubmatch(strings.ToLower(cmp.Or(d.Conf[key], fallback)))
	Expect(match).NotTo(BeNil(), "Spark cannot read %s=%s", key, d.Conf[key])
	n, err := strconv.ParseInt(match[1], 10, 64)
	Expect(err).NotTo(HaveOccurred())
	return n << (10 * strings.Index("kmgt", match[2])) >> 10
}

func (d *Driver) k8s(key string) string { return d.Conf["spark.kubernetes."+key] }

func (d *Driver) under(prefix string) map[string]string {
	values := map[string]string{}
	for key, value := range d.Conf {
		if rest, ok := strings.CutPrefix(key, "spark.kubernetes."+prefix); ok {
			values[rest] = value
		}
	}
	return values
}

func merged[M ~map[K]V, K comparable, V any](all ...M) M {
	result := M{}
	for _, m := range all {
		maps.Copy(result, m)
	}
	return result
}
