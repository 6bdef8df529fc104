package spark

import (
	"math"
	"strconv"
)

const (
	stageAttemptsKey = "spark.stage.maxConsecutiveAttempts"
	// fixedSizeStageAttempts is for a job that runs on its floor alone. Kueue takes no single executor from it, so its
	// stages can keep a limit, which ends a job whose fetches always fail. It leaves room for executors that its user stops.
	fixedSizeStageAttempts = 20
)

// tolerateExecutorLoss keeps a queued job going when Stoker stops some of its executors, whether they drain or not.
func (c *conf) tolerateExecutorLoss(allocation Allocation) {
	// A task that reads from an executor that has gone fails its whole stage, and Spark gives a stage four attempts.
	attempts := fixedSizeStageAttempts
	if allocation.MaxExecutors > allocation.Floor {
		attempts = math.MaxInt32
	}
	c.setDefault(stageAttemptsKey, strconv.Itoa(attempts))
	// Where a limit applies, a read from an executor that drained does not count. Spark must remember those executors to tell.
	c.setDefault("spark.stage.ignoreDecommissionFetchFailure", "true")
	c.setDefault("spark.scheduler.maxRetainedRemovedDecommissionExecutors", "1000")
	// Nothing answers at the address of a pod that has gone, and by default a reader waits two minutes for that.
	c.setDefault("spark.shuffle.io.connectionCreationTimeout", "3s")
}

// releaseIdleExecutors bounds the time for which shuffle tracking keeps an idle executor, and with it its quota.
func (c *conf) releaseIdleExecutors() {
	c.setDefault(dynamicPrefix+"shuffleTracking.timeout", "10min")
	// Only a collection in the driver finds the shuffles that nothing refers to. It comes first, so that those are not moved.
	c.setDefault("spark.cleaner.periodicGC.interval", "5min")
}
