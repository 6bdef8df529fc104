package spark

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// Allocation says how many executors a job has.
type Allocation struct {
	// Floor is the number that the base Workload reserves. It is 0 only for a job without executors.
	Floor int32
	// InitialExecutors is the number that the driver first asks for.
	InitialExecutors int32
	// MaxExecutors is the most that its configuration lets it ask for. Dynamic allocation has no bound by default: math.MaxInt32.
	MaxExecutors int32
	// Dynamic says that Spark changes the number with the load.
	Dynamic bool
	// ScalesToZero says that Spark keeps no executor while it is idle.
	ScalesToZero bool
	// ExecutorFailureLimit is Spark's default limit on failed executors, when Stoker has lifted it and must apply it
	// itself. It is 0 when Spark enforces its own.
	ExecutorFailureLimit int32
	// ExecutorFailureWindow is how long a failure counts toward that limit. Zero is for ever.
	ExecutorFailureWindow time.Duration
}

const (
	instancesKey    = "spark.executor.instances"
	dynamicPrefix   = "spark.dynamicAllocation."
	streamingPrefix = "spark.streaming.dynamicAllocation."
	// pendingBeyondFloor, plus the floor, is how many executors of a job may be pending at once. A gated pod is pending.
	pendingBeyondFloor = 32
)

var localMaster = regexp.MustCompile(`^local(\[([1-9][0-9]*|\*)( *, *[0-9]+)?\])?$`)

func (r *resolver) resolveAllocation() {
	executor, path := r.spec.Executor, r.executor.path
	r.conf.setIfGiven(k8s+"driver.master", text(r.spec.Driver.KubernetesMaster), r.driver.path.Child("kubernetesMaster"))
	r.conf.setCount(instancesKey, executor.Instances, path.Child("instances"))
	r.conf.setDynamicAllocation(r.spec.DynamicAllocation, specPath.Child("dynamicAllocation"))
	if executor.DeleteOnTermination != nil {
		r.conf.set(k8s+"executor.deleteOnTermination", strconv.FormatBool(*executor.DeleteOnTermination), path.Child("deleteOnTermination"))
	}

	// A policy's default must not turn a fixed number of executors into a range, or the reverse.
	fixed := r.conf.setByUser(instancesKey) || r.spec.DynamicAllocation != nil && !r.spec.DynamicAllocation.Enabled
	r.conf.dropDefaultIf(fixed, dynamicPrefix+"enabled")
	dynamic, _ := parseBool(r.conf.get(dynamicPrefix + "enabled"))
	r.conf.dropDefaultIf(dynamic && r.conf.setByUser(dynamicPrefix+"enabled"), instancesKey)
	r.dropConflictingBounds()
	r.capDynamicAllocation()

	allocation := r.conf.allocation(r.spec.DefaultInstances)
	if executor.MinInstances != nil {
		switch least := *executor.MinInstances; {
		case allocation.Dynamic || allocation.Floor == 0:
			r.warn(path.Child("minInstances"), "is ignored, because the job has no fixed number of executors")
		case least < 1 || least > allocation.Floor:
			r.invalid(path.Child("minInstances"), strconv.Itoa(int(least)), "must be from 1 to the number of instances, %d",
				allocation.Floor)
		default:
			allocation.Floor = least
		}
	}
	if allocation.Floor == 0 && executor.Instances != nil {
		r.warn(path.Child("instances"), "is ignored, because the driver's master is local")
	}
	switch {
	case executor.MaxRunning == nil:
	case *executor.MaxRunning < 1:
		r.invalid(path.Child("maxRunning"), strconv.Itoa(int(*executor.MaxRunning)), "must be at least 1")
	case !r.queued:
		r.warn(path.Child("maxRunning"), "is ignored, because only the executors of a queued job can be held back")
	case allocation.Floor == 0:
		r.warn(path.Child("maxRunning"), "is ignored, because the driver's master is local")
	}
	if r.queued {
		r.conf.setQueuedDefaults(&allocation)
		r.conf.awaitOnly(min(allocation.Floor, ptr.Deref(executor.MaxRunning, allocation.Floor)), allocation.InitialExecutors)
	}
	r.plan.Allocation = allocation
}

func (c *conf) setDynamicAllocation(spec *v1beta2.DynamicAllocation, path *field.Path) {
	if spec == nil || *spec == (v1beta2.DynamicAllocation{}) {
		return
	}
	if !spec.Enabled {
		c.warn(path, "is ignored, because %s is not true", path.Child("enabled"))
		return
	}
	c.set(dynamicPrefix+"enabled", "true", path.Child("enabled"))
	c.setCount(dynamicPrefix+"initialExecutors", spec.InitialExecutors, path.Child("initialExecutors"))
	c.setCount(dynamicPrefix+"minExecutors", spec.MinExecutors, path.Child("minExecutors"))
	c.setCount(dynamicPrefix+"maxExecutors", spec.MaxExecutors, path.Child("maxExecutors"))
	// The field's default outranks sparkConf too.
	c.set(dynamicPrefix+"shuffleTracking.enabled", strconv.FormatBool(ptr.Deref(spec.ShuffleTrackingEnabled, true)),
		path.Child("shuffleTrackingEnabled"))
	if spec.ShuffleTrackingTimeout != nil {
		c.set(dynamicPrefix+"shuffleTracking.timeout", strconv.FormatInt(*spec.ShuffleTrackingTimeout, 10),
			path.Child("shuffleTrackingTimeout"))
	}
}

// allocation counts executors as the driver will.
func (c *conf) allocation(defaultInstances int) Allocation {
	if key := k8s + "driver.master"; strings.HasPrefix(c.get(key), "local") && !strings.HasPrefix(c.get(key), "localhost") {
		if !localMaster.MatchString(c.get(key)) {
			c.invalid(c.origin(key), c.get(key), "must be local, local[n] or local[*], or the URL of an API server")
		}
		return Allocation{}
	}

	dynamic, streaming := c.boolean(dynamicPrefix+"enabled"), c.boolean(streamingPrefix+"enabled")
	if !dynamic && !streaming {
		c.setDefault(instancesKey, strconv.Itoa(defaultInstances))
		instances := c.count(instancesKey, 1)
		return Allocation{Floor: max(instances, 1), InitialExecutors: instances, MaxExecutors: instances}
	}
	if dynamic && streaming {
		c.refuse(c.origin(streamingPrefix+"enabled"), "Spark refuses this together with %s; choose one", c.origin(dynamicPrefix+"enabled"))
	}

	prefix := dynamicPrefix
	if streaming {
		prefix = streamingPrefix
	}
	most := c.integer(prefix+"maxExecutors", math.MaxInt32, 1, math.MaxInt32)
	bounded := func(key string) int32 {
		count := c.count(key, 0)
		if count > most {
			c.invalid(c.origin(key), c.get(key), "must not be above %s, which is %d", c.origin(prefix+"maxExecutors"), most)
		}
		return count
	}
	least := bounded(prefix + "minExecutors")
	allocation := Allocation{Floor: max(least, 1), MaxExecutors: most, Dynamic: true, ScalesToZero: least == 0}
	if streaming {
		// Streaming's own allocation starts from the static number.
		c.setDefault(instancesKey, strconv.Itoa(int(allocation.Floor)))
		allocation.InitialExecutors = c.count(instancesKey, allocation.Floor)
	} else {
		allocation.InitialExecutors = max(least, bounded(prefix+"initialExecutors"), bounded(instancesKey))
	}
	return allocation
}

// setQueuedDefaults prepares a driver for executors that wait for quota and can lose it.
func (c *conf) setQueuedDefaults(allocation *Allocation) {
	if allocation.Floor == 0 {
		return
	}
	c.setDefault(k8s+"allocation.maxPendingPods", strconv.FormatInt(min(int64(allocation.Floor)+pendingBeyondFloor, math.MaxInt32), 10))
	c.tolerateExecutorLoss(*allocation)
	if allocation.Dynamic {
		c.releaseIdleExecutors()
	}

	// Spark may count an executor that was preempted as one that failed.
	if key := "spark.executor.maxNumFailures"; c.get(key, "spark.yarn.max.executor.failures") == "" {
		c.setDefault(key, strconv.Itoa(math.MaxInt32))
		allocation.ExecutorFailureLimit = int32(min(max(3, 2*int64(allocation.MaxExecutors)), math.MaxInt32))
		allocation.ExecutorFailureWindow = parseInterval(
			c.get("spark.executor.failuresValidityInterval", "spark.yarn.executor.failuresValidityInterval"))
	}
}

// awaitOnly keeps a driver from waiting for executors that may get no quota. By default it runs no task until 80% of its initial
// executors have joined, or 30 seconds have passed. This makes it 80% of those that are assured.
func (c *conf) awaitOnly(assured, initial int32) {
	const sparkRatio = 0.8
	if assured > 0 && assured < initial {
		ratio := sparkRatio * float64(assured) / float64(initial)
		c.setDefault("spark.scheduler.minRegisteredResourcesRatio", strconv.FormatFloat(ratio, 'g', 3, 64))
	}
}

var (
	intervalSyntax = regexp.MustCompile(`^(\d{1,9})([a-z]*)$`)
	intervalUnits  = map[string]time.Duration{
		"us": time.Microsecond, "": time.Millisecond, "ms": time.Millisecond, "s": time.Second,
		"m": time.Minute, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}
)

// parseInterval reads a time as Spark does. It gives 0 for one that never ends, and for one that the driver will refuse.
func parseInterval(text string) time.Duration {
	parts := intervalSyntax.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return 0
	}
	count, err := strconv.ParseInt(parts[1], 10, 64)
	unit := intervalUnits[parts[2]]
	if err != nil || unit == 0 || count > math.MaxInt64/int64(unit) {
		return 0
	}
	return time.Duration(count) * unit
}
