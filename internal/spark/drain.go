package spark

import (
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Draining is what Spark calls decommissioning: an executor that is told to stop finishes its tasks, hands its shuffle
// and cached blocks to the others, and exits.
const (
	decommissionKey       = "spark.decommission.enabled"
	decommissionSignalKey = "spark.executor.decommission.signal"
	decommissionScriptKey = k8s + "decommission.script"
	forceKillKey          = "spark.executor.decommission.forceKillTimeout"
	migrationPrefix       = "spark.storage.decommission."
	fallbackPathKey       = migrationPrefix + "fallbackStorage.path"

	// kubeletSignal is what the kubelet sends to every container that it stops, so no script has to.
	kubeletSignal = "TERM"
	// noScript fills the preStop hook that Spark insists on.
	noScript = "/bin/true"
	// envDecommission is one of the variables that the image's entrypoint turns into options of an executor's JVM.
	envDecommission = "SPARK_JAVA_OPT_DECOMMISSION"

	// forceKillDelaySeconds is how long after its grace period the driver ends an executor that is still draining.
	forceKillDelaySeconds = 600
)

// resolveDraining makes the executors of a queued job drain by default. Call it once their grace period is settled.
func (r *resolver) resolveDraining() {
	r.plan.KeepsShuffle = r.conf.hasOwnShuffle()
	byUser := r.conf.given(decommissionKey)
	if byUser && !r.conf.boolean(decommissionKey) {
		return
	}
	if byUser {
		r.warnOfReplacedHooks()
	}
	if !r.queued || r.plan.Floor == 0 {
		return
	}

	var usersPreStop bool
	if hooks := r.executorHooks(); !byUser && (hooks.PreStop != nil || hooks.PostStart != nil) {
		// A driver that sees the key replaces the container's hooks with its own. Without it, it still drains an executor that asks.
		r.executor.addLaunchEnv(envDecommission, "-D"+decommissionKey+"=true")
		r.conf.setDefault(decommissionSignalKey, kubeletSignal)
		usersPreStop = hooks.PreStop != nil
	} else {
		r.conf.setDefault(decommissionKey, "true")
		r.conf.setDrainTrigger()
		usersPreStop = r.conf.get(decommissionScriptKey) != noScript
	}
	if !usersPreStop {
		r.executor.pod.Annotations = merged(r.executor.pod.Annotations, map[string]string{stoker.DrainsAnnotation: "true"})
	}

	// This ends a drain that Spark began for an idle executor, where no grace period applies. It must never come before the
	// kubelet's kill: if Spark kills an executor, it queues its finished tasks of the running stage again, moved or not.
	grace := ptr.Deref(r.executor.pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	r.conf.setDefault(forceKillKey, strconv.FormatInt(min(grace, math.MaxInt32)+forceKillDelaySeconds, 10)+"s")

	if !r.conf.hasOwnShuffle() {
		r.conf.setDefault(migrationPrefix+"enabled", "true")
	}
	if r.conf.boolean(migrationPrefix + "enabled") {
		r.conf.setMigrationDefaults()
		fallsBack := r.conf.given(fallbackPathKey) && r.conf.boolean(migrationPrefix+"shuffleBlocks.enabled")
		r.plan.KeepsShuffle = r.plan.KeepsShuffle || fallsBack
	}
}

func (r *resolver) executorHooks() corev1.Lifecycle {
	return ptr.Deref(r.executor.container.Lifecycle, corev1.Lifecycle{})
}

func (r *resolver) warnOfReplacedHooks() {
	hooks, path := r.executorHooks(), r.executor.path.Child("lifecycle")
	remedy := "set " + decommissionScriptKey + " instead"
	if r.queued {
		remedy = "remove " + decommissionKey + ", and the executors drain and keep their hooks"
	}
	if hooks.PreStop != nil {
		r.warn(path.Child("preStop"), "is replaced by Spark's own hook, because decommissioning is enabled; %s", remedy)
	}
	if hooks.PostStart != nil {
		r.warn(path.Child("postStart"), "is dropped by Spark, because decommissioning is enabled")
	}
}

// setDrainTrigger keeps the script and the signal a pair: a user's script sends Spark's default signal, and a user's
// signal needs the image's script to send it.
func (c *conf) setDrainTrigger() {
	if script := c.get(decommissionScriptKey); script == "" || script == noScript {
		c.setDefault(decommissionSignalKey, kubeletSignal)
	}
	if c.get(decommissionSignalKey) == kubeletSignal {
		c.setDefault(decommissionScriptKey, noScript)
	}
}

// hasOwnShuffle reports whether shuffle data is kept by something other than Spark's executors, such as a remote
// shuffle service. Spark may then have nothing to move, or not know how.
func (c *conf) hasOwnShuffle() bool {
	managers := []string{"", "sort", "tungsten-sort", "org.apache.spark.shuffle.sort.sortshufflemanager"}
	plugins := []string{"", "org.apache.spark.shuffle.sort.io.LocalDiskShuffleDataIO"}
	external, _ := parseBool(c.get("spark.shuffle.service.enabled"))
	return external || !slices.Contains(managers, strings.ToLower(c.get("spark.shuffle.manager"))) ||
		!slices.Contains(plugins, c.get("spark.shuffle.sort.io.plugin.class"))
}

func (c *conf) setMigrationDefaults() {
	c.setDefault(migrationPrefix+"shuffleBlocks.enabled", "true")
	c.setDefault(migrationPrefix+"rddBlocks.enabled", "true")
	// An executor exits only after a scan that finds nothing left, and Spark's 30s between scans is the whole grace period.
	c.setDefault(migrationPrefix+"replicationReattemptInterval", "1s")
	// Executors leave together. One that is leaving refuses a block, which on Spark 3.5 uses up one of the block's three tries.
	c.setDefault("spark.storage.cachedPeersTtl", "1000")
	c.setDefault(migrationPrefix+"maxReplicationFailuresPerBlock", "10")

	if key := fallbackPathKey; c.given(key) {
		if !strings.HasSuffix(c.get(key), "/") {
			c.invalid(c.origin(key), c.get(key), "must end with a slash")
		}
		c.setDefault(migrationPrefix+"fallbackStorage.cleanUp", "true")
	}
}
