package spark

import (
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Spark's own figures, in MiB.
const (
	defaultHeap = 1024
	minOverhead = 384
	minHeap     = 450
)

const (
	overheadFactorKey = k8s + "memoryOverheadFactor"
	offHeapKey        = "spark.memory.offHeap.size"
)

func (r *resolver) resolveResources(language language) {
	// Executors get the larger factor of a script only through this key.
	r.conf.setUnlessInConf(overheadFactorKey, text(r.spec.MemoryOverheadFactor), specPath.Child("memoryOverheadFactor"))
	if language == languageJVM {
		r.conf.setDefault(overheadFactorKey, "0.1")
	} else {
		r.conf.setDefault(overheadFactorKey, "0.4")
	}
	for _, role := range r.roles() {
		resources := &role.container.Resources
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		if resources.Limits == nil {
			resources.Limits = corev1.ResourceList{}
		}
		r.resolveCPU(role)
		r.resolveMemory(role, language)
		r.resolveGPUs(role)
	}
}

func (r *resolver) resolveCPU(role *role) {
	coresKey, requestKey, limitKey := role.sparkKey("cores"), role.key("request.cores"), role.key("limit.cores")
	r.conf.setCount(coresKey, role.spec.Cores, role.path.Child("cores"))
	r.conf.setIfGiven(requestKey, text(role.spec.CoreRequest), role.cpuRequestPath)
	r.conf.setIfGiven(limitKey, text(role.spec.CoreLimit), role.path.Child("coreLimit"))
	_, limitInTemplate := role.container.Resources.Limits[corev1.ResourceCPU]
	r.conf.dropDefaultIf(limitInTemplate || r.conf.setByUser(coresKey) || r.conf.setByUser(requestKey), limitKey)
	r.conf.dropDefaultIf(r.conf.setByUser(coresKey), requestKey)
	r.conf.setDefault(coresKey, "1")
	if strings.ContainsAny(r.conf.get(coresKey), ".m") {
		r.invalid(r.conf.origin(coresKey), r.conf.get(coresKey), "must be a whole number; ask for part of a CPU with %s",
			role.hints.cpuRequest)
		return
	}

	request := *resource.NewQuantity(int64(r.conf.integer(coresKey, 1, 1, math.MaxInt32)), resource.DecimalSI)
	if given, ok := r.conf.cpu(requestKey); ok {
		request = given
	}
	r.overrideResource(role, "requests", corev1.ResourceCPU, request, "cores and coreRequest")

	limitPath := role.containerPath.Child("resources", "limits").Key("cpu")
	if given, ok := r.conf.cpu(limitKey); ok {
		limitPath = r.conf.origin(limitKey)
		r.overrideResource(role, "limits", corev1.ResourceCPU, given, "coreLimit")
	}
	if limit, ok := role.container.Resources.Limits[corev1.ResourceCPU]; ok && limit.Cmp(request) < 0 {
		r.invalid(limitPath, limit.String(), "is below the CPU request of %s, which is %s unless %s is set; set %s to at most the limit",
			request.String(), role.path.Child("cores"), role.hints.cpuRequest, role.hints.cpuRequestShort)
	}
}

func (c *conf) cpu(key string) (resource.Quantity, bool) {
	if !c.given(key) {
		return resource.Quantity{}, false
	}
	// Any other suffix is a mistake: 500M would be five hundred million CPUs.
	value := strings.ToLower(strings.ReplaceAll(c.get(key), " ", ""))
	quantity, err := stoker.ParseQuantity(value)
	if err != nil || quantity.Sign() < 0 || strings.Trim(strings.TrimSuffix(value, "m"), "0123456789.") != "" ||
		strings.Trim(value, ".m") == "" {
		c.invalid(c.origin(key), c.get(key), "must be a number of CPUs, such as 2, 0.5 or 500m")
		return resource.Quantity{}, false
	}
	c.values[key] = value
	return quantity, true
}

// overrideResource sets a request or a limit that Spark would set over the template's.
func (r *resolver) overrideResource(role *role, kind string, name corev1.ResourceName, value resource.Quantity, fields string) {
	list := role.container.Resources.Requests
	if kind == "limits" {
		list = role.container.Resources.Limits
	}
	if old, ok := list[name]; ok && old.Cmp(value) != 0 {
		r.warn(role.containerPath.Child("resources", kind).Key(string(name)), "is replaced by %s, which follows from the %s's %s",
			value.String(), role.name, fields)
	}
	list[name] = value
}

func (r *resolver) resolveMemory(role *role, language language) {
	overheadKey := role.sparkKey("memoryOverhead")
	r.conf.setIfGiven(role.sparkKey("memory"), text(role.spec.Memory), role.path.Child("memory"))
	r.conf.setIfGiven(overheadKey, text(role.spec.MemoryOverhead), role.path.Child("memoryOverhead"))
	factorKey := role.sparkKey("memoryOverheadFactor")
	r.conf.dropDefaultIf(r.conf.setByUser(overheadFactorKey), factorKey)
	r.conf.dropDefaultIf(r.conf.setByUser(overheadFactorKey) || r.conf.setByUser(factorKey), overheadKey)
	request, overhead := r.conf.podMemory(role.name, language)

	limit := r.memoryLimit(role, request)
	if role == r.executor && limit > request {
		if why := r.whyNotResizable(role); why == "" {
			r.plan.ExecutorMemoryLimit = new(sizeQuantity(limit))
		} else {
			r.warn(role.path.Child("memoryLimit"),
				"also raises the request, from %dMi to %dMi: Spark gives an executor a limit equal to its request, and %s",
				request, limit, why)
			r.conf.put(overheadKey, formatSize(overhead+limit-request), nil)
			request = limit
		}
	}
	r.overrideResource(role, "requests", corev1.ResourceMemory, sizeQuantity(request), "memory and memoryOverhead")
	r.overrideResource(role, "limits", corev1.ResourceMemory, sizeQuantity(limit), "memory, memoryOverhead and memoryLimit")
}

// whyNotResizable says why the API server would refuse to raise the memory limit alone of a role's pod, or returns "".
func (r *resolver) whyNotResizable(role *role) string {
	resources := role.container.Resources
	switch limit, limited := resources.Limits[corev1.ResourceCPU]; {
	case r.opts.NoPodResize:
		return "this cluster cannot resize pods"
	case role.pod.Spec.Resources != nil:
		return "a pod with resources of its own cannot be resized"
	case limited && limit.Cmp(*resources.Requests.Cpu()) == 0:
		return "resizing may not change a pod's QoS class; set coreLimit above the CPU request, or leave it out"
	}
	return ""
}

// podMemory is Spark's arithmetic for the memory of a role's container, in MiB.
func (c *conf) podMemory(role string, language language) (total, overhead int64) {
	prefix := "spark." + role + "."
	c.setDefault(prefix+"memory", formatSize(defaultHeap))
	written := c.get(prefix + "memory")
	heap := c.size(prefix+"memory", defaultHeap, mebibyte)
	if heap < minHeap && len(c.under("spark.testing")) == 0 {
		c.invalid(c.origin(prefix+"memory"), written, "must be at least %dm, or Spark will not start", minHeap)
	}

	factor := c.factor(prefix+"memoryOverheadFactor", c.factor(overheadFactorKey, 0.1))
	if factor == 0 && c.has(prefix+"memoryOverheadFactor") {
		c.invalid(c.origin(prefix+"memoryOverheadFactor"), "0", "must be above 0")
	}
	overhead = max(int64(factor*float64(heap)), c.size(prefix+"minMemoryOverhead", minOverhead, mebibyte))
	overhead = c.size(prefix+"memoryOverhead", overhead, mebibyte)
	total = heap + overhead
	if role != stoker.RoleExecutor {
		return total, overhead
	}

	// Spark 3.5 ignores the minimum, so spell the result out. Otherwise leave the sum to Spark,
	// so that the overhead still grows with a heap that the program sets itself.
	if c.has(prefix + "minMemoryOverhead") {
		c.setDefault(prefix+"memoryOverhead", formatSize(overhead))
	}
	if offHeap := c.size(offHeapKey, 0, 1); c.boolean("spark.memory.offHeap.enabled") {
		if offHeap == 0 {
			c.require(c.origin(offHeapKey), "must be at least 1m when off-heap memory is enabled; a bare number here means bytes")
		}
		total += offHeap
	}
	if python := c.size(prefix+"pyspark.memory", 0, mebibyte); language == languagePython {
		total += python
	}
	return total, overhead
}

// plausibleBytes separates the two readings of a bare memoryLimit: no pod has this many MiB, or runs Spark in fewer bytes.
const plausibleBytes = 1 << 27

func (b *builder) memoryLimit(role *role, request int64) int64 {
	value, path := text(role.spec.MemoryLimit), role.path.Child("memoryLimit")
	if value == "" {
		return request
	}
	limit, err := parseSize(value, mebibyte)
	if err != nil || limit >= plausibleBytes {
		if quantity, notQuantity := stoker.ParseQuantity(value); notQuantity == nil && quantity.Cmp(sizeQuantity(maxSize)) <= 0 {
			limit, err = quantity.Value()/mebibyte, nil
		}
	}
	switch {
	case err != nil:
		b.invalid(path, value, "%v", err)
	case limit < request:
		b.invalid(path, value, "must be at least the request of %dMi, which is the memory plus its overhead", request)
	}
	return max(limit, request)
}

func (r *resolver) resolveGPUs(role *role) {
	prefix := role.sparkKey("resource.")
	if gpu, path := role.spec.GPU, role.path.Child("gpu"); gpu != nil {
		vendor, name, _ := strings.Cut(gpu.Name, "/")
		switch {
		case gpu.Name == "" || gpu.Quantity <= 0:
			r.warn(path, "is ignored: it needs a name and a quantity above 0")
		case !r.addDevices(role, path.Child("name"), gpu.Name, gpu.Quantity):
		case len(r.conf.under(prefix+name+".")) > 0 || (name == "gpu" && r.conf.has("spark.resources.discoveryPlugin")):
			r.conf.set(prefix+name+".amount", strconv.FormatInt(gpu.Quantity, 10), path.Child("quantity"))
			r.conf.set(prefix+name+".vendor", vendor, path.Child("name"))
		case role == r.executor && len(r.conf.under(prefix)) == 0:
			// Told of a device that it has no way to discover, an executor would exit.
			r.warn(path,
				"gives the pod its devices, but Spark assigns them to tasks only if %sgpu.discoveryScript is set in spec.sparkConf", prefix)
		}
	}
	for _, key := range r.conf.under(prefix) {
		name, isAmount := strings.CutSuffix(key, ".amount")
		if !isAmount {
			continue
		}
		amount, vendorKey := r.conf.count(prefix+key, 0), prefix+name+".vendor"
		switch vendor := r.conf.get(vendorKey); {
		case amount == 0:
		case vendor == "":
			r.require(r.conf.origin(vendorKey), "Kubernetes names a device by its vendor's domain, such as nvidia.com")
		default:
			r.addDevices(role, r.conf.origin(vendorKey), vendor+"/"+name, int64(amount))
		}
	}
}

func (r *resolver) addDevices(role *role, from *field.Path, name string, count int64) bool {
	if !strings.Contains(name, "/") || len(validation.IsQualifiedName(name)) > 0 {
		r.invalid(from, name, "must name a device with its vendor's domain, such as nvidia.com/gpu")
		return false
	}
	quantity := *resource.NewQuantity(count, resource.DecimalSI)
	role.container.Resources.Requests[corev1.ResourceName(name)] = quantity
	role.container.Resources.Limits[corev1.ResourceName(name)] = quantity
	return true
}

// requested is what a container will request of a resource: the API server defaults that to the limit.
func requested(resources corev1.ResourceRequirements, name corev1.ResourceName) (resource.Quantity, bool) {
	if request, given := resources.Requests[name]; given {
		return request, true
	}
	limit, given := resources.Limits[name]
	return limit, given
}

// initResources are for an init container that Stoker adds. With the Spark container's own amounts, it adds nothing
// to the pod's requests, and satisfies the same LimitRange and ResourceQuota.
func initResources(spark corev1.Container) corev1.ResourceRequirements {
	resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if request, ok := spark.Resources.Requests[name]; ok {
			resources.Requests[name] = request
		}
		if limit, ok := spark.Resources.Limits[name]; ok {
			resources.Limits[name] = limit
		}
	}
	return resources
}
