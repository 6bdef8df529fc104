package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Driver is Spark in one driver pod. It reads the files that the pod mounts, and builds executors from them by Spark's rules.
type Driver struct {
	Pod *corev1.Pod
	// Conf is the content of spark.properties.
	Conf map[string]string

	configMapData func(name string) map[string]string
}

// NewDriver reads a pod's configuration. configMapData returns nil for a ConfigMap that does not exist.
func NewDriver(pod *corev1.Pod, configMapData func(name string) map[string]string) (*Driver, error) {
	d := &Driver{Pod: pod, configMapData: configMapData}
	container := SparkContainer(pod)
	args := slices.Concat(container.Command, container.Args)
	flag := slices.Index(args, "--properties-file")
	if flag < 0 {
		return nil, fmt.Errorf("driver %s has no --properties-file in %q", pod.Name, args)
	}
	content, err := d.ReadFile(sourceOf(pod, args[flag+1]))
	if err != nil {
		return nil, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	conf, err := loader.LoadBytes([]byte(content))
	if err != nil {
		return nil, fmt.Errorf("reading the properties of driver %s: %w", pod.Name, err)
	}
	d.Conf = conf.Map()
	return d, nil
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

// SparkContainer is the container of a pod that runs Spark.
func SparkContainer(pod *corev1.Pod) *corev1.Container {
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return c.Name == "spark-kubernetes-driver" || c.Name == "spark-kubernetes-executor"
	})
	return &pod.Spec.Containers[max(i, 0)]
}

// ReadFile reads a file that the Spark container has from a ConfigMap.
func (d *Driver) ReadFile(file string) (string, error) {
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
			if content := d.configMapData(source.Name)[key]; content != "" {
				return content, nil
			}
		}
	}
	return "", fmt.Errorf("no ConfigMap gives pod %s the file %s", d.Pod.Name, file)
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

func (d *Driver) executorTemplate() (*corev1.Pod, error) {
	pod, file := &corev1.Pod{}, d.k8s("executor.podTemplateFile")
	if file == "" {
		return pod, nil
	}
	content, err := d.ReadFile(file)
	if err != nil {
		return nil, err
	}
	encoded, err := yaml.ToJSON([]byte(content))
	if err != nil {
		return nil, err
	}
	return pod, json.Unmarshal(encoded, pod)
}

// Executor builds the pod of the executor with this ID.
func (d *Driver) Executor(id int) (*corev1.Pod, error) {
	pod, err := d.executorTemplate()
	if err != nil {
		return nil, fmt.Errorf("reading the executor template: %w", err)
	}
	prefix := cmp.Or(d.k8s("executor.podNamePrefix"), fmt.Sprintf("%s-%.8s", d.Pod.Name, d.Pod.UID))
	pod.Name, pod.Namespace = fmt.Sprint(prefix, "-exec-", id), d.Pod.Namespace
	pod.Labels = merged(pod.Labels, d.under("executor.label."), map[string]string{
		stoker.RoleLabel:                stoker.RoleExecutor,
		stoker.ApplicationIDLabel:       d.Conf["spark.app.id"],
		stoker.ExecutorIDLabel:          strconv.Itoa(id),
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
	if err := d.size(&container.Resources); err != nil {
		return nil, err
	}
	spec.Containers = append(spec.Containers, container)
	return pod, nil
}

func (d *Driver) size(r *corev1.ResourceRequirements) error {
	mebibytes, err := d.executorMiB()
	if err != nil {
		return err
	}
	memory := *resource.NewQuantity(mebibytes<<20, resource.BinarySI)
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
	return nil
}

func (d *Driver) executorMiB() (int64, error) {
	factor, err := strconv.ParseFloat(cmp.Or(d.Conf["spark.executor.memoryOverheadFactor"], d.k8s("memoryOverheadFactor"), "0.1"), 64)
	read := func(key, fallback string) int64 {
		size, sizeErr := d.mebibytes(key, fallback)
		err = errors.Join(err, sizeErr)
		return size
	}
	heap := read("spark.executor.memory", "1g")
	overhead := max(int64(factor*float64(heap)), read("spark.executor.minMemoryOverhead", "384m"))
	total := heap + read("spark.executor.memoryOverhead", fmt.Sprintf("%dm", overhead))
	if strings.EqualFold(d.Conf["spark.memory.offHeap.enabled"], "true") {
		total += read("spark.memory.offHeap.size", "0m")
	}
	if d.k8s("resource.type") == "python" {
		total += read("spark.executor.pyspark.memory", "0m")
	}
	return total, err
}

var (
	sparkSize      = regexp.MustCompile(`^(\d+)([kmgt])b?$`)
	resourceAmount = regexp.MustCompile(`^spark\.executor\.resource\.([^.]+)\.amount$`)
)

// mebibytes refuses a bare number, which Spark reads as bytes in some places and as MiB in others.
func (d *Driver) mebibytes(key, fallback string) (int64, error) {
	match := sparkSize.FindStringSubmatch(strings.ToLower(cmp.Or(d.Conf[key], fallback)))
	if match == nil {
		return 0, fmt.Errorf("%s=%s is not a size with a unit", key, d.Conf[key])
	}
	n, err := strconv.ParseInt(match[1], 10, 64)
	return n << (10 * strings.Index("kmgt", match[2])) >> 10, err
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
