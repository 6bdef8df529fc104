package spark

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/limits"
)

// roleFields says where a kind of resource keeps a role's settings, so that errors name fields that the kind has.
type roleFields struct {
	path                      *field.Path
	imagePath, cpuRequestPath *field.Path
	hints                     hints
}

// hints are the words in which a message tells the user what to set.
type hints struct {
	cpuRequest, cpuRequestShort string
	serviceAccount, uiService   string
}

// role is one kind of pod, such as the driver's or the executors', while it is being built.
type role struct {
	roleFields
	name string
	spec *v1beta2.SparkPodSpec

	// pod lacks the Spark container, which is kept apart until the end.
	pod           corev1.PodTemplateSpec
	container     corev1.Container
	containerPath *field.Path
	// templateContainers are the paths of the template's other containers, by name.
	templateContainers map[string]*field.Path
	// mountOrigins are the fields that mount each volume, for the error if it does not exist.
	mountOrigins map[string]*field.Path
	// mountIndex finds a mount of the Spark container by its path. Appended mounts are indexed lazily.
	mountIndex    map[string]int
	indexedMounts int
	// Spark appends these volumes and variables to an executor by itself, so its template must not have them.
	// The volumes are listed with their mount paths.
	volumesFromConf map[string]string
	envFromConf     sets.Set[string]
	// launchEnv is what the volumes and the entrypoint need in the environment.
	launchEnv []corev1.EnvVar
}

func newRole(name string, fields roleFields, spec *v1beta2.SparkPodSpec) *role {
	return &role{
		roleFields:         fields,
		name:               name,
		spec:               spec,
		containerPath:      fields.path.Child("template", "spec", "containers").Index(0),
		templateContainers: map[string]*field.Path{},
		mountIndex:         map[string]int{},
		mountOrigins:       map[string]*field.Path{},
		volumesFromConf:    map[string]string{},
		envFromConf:        sets.New[string](),
	}
}

// key is spark.kubernetes.<role>.<name>.
func (r *role) key(name string) string { return k8s + r.name + "." + name }

// sparkKey is spark.<role>.<name>.
func (r *role) sparkKey(name string) string { return "spark." + r.name + "." + name }

func (r *role) containerName() string { return "spark-kubernetes-" + r.name }

// assemble returns a copy of the pod with the Spark container first, where kubectl logs looks for it.
func (r *role) assemble() corev1.PodTemplateSpec {
	pod := r.pod.DeepCopy()
	pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 0, *r.container.DeepCopy())
	// Quota is computed from what the pod will request.
	limits.DefaultRequests(&pod.Spec)
	return *pod
}

// containers lists every container so far. They are shallow copies.
func (r *role) containers() []corev1.Container {
	return slices.Concat([]corev1.Container{r.container}, r.pod.Spec.Containers, r.pod.Spec.InitContainers)
}

func containerIndex(containers []corev1.Container, name string) int {
	return slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
}
