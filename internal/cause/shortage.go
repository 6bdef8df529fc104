package cause

import (
	"regexp"
	"strings"
)

// Shortage is a kind of memory that ran out. Its value says what to do about it.
type Shortage string

// The shortages that a log or an exit code can show.
const (
	DriverHeap        Shortage = "the driver's heap ran out: raise spec.driver.memory"
	ExecutorHeap      Shortage = "an executor's heap ran out: raise spec.executor.memory"
	ExecutorContainer Shortage = "an executor exceeded its container's memory limit: raise spec.executor.memoryOverhead"
	PythonWorker      Shortage = "a Python worker exceeded its memory limit: raise spark.executor.pyspark.memory in spec.sparkConf"
	// PythonWorkerKilled is a guess, because the kernel kills a worker without a word.
	PythonWorkerKilled Shortage = "a Python worker died, most often for lack of memory: raise spec.executor.memoryOverhead"
)

// ExitOutOfHeap is the code with which Spark's executor exits after an OutOfMemoryError.
const ExitOutOfHeap = 52

var (
	heapError   = regexp.MustCompile(`OutOfMemoryError: (Java heap space|GC overhead limit exceeded)|SparkOutOfMemoryError`)
	pythonError = regexp.MustCompile(`(?m)^([\w.]*\._Array)?MemoryError\b`)
)

func shortageIn(trace string, inTask bool) Shortage {
	switch {
	case !inTask && heapError.MatchString(trace):
		return DriverHeap
	case !inTask:
		return ""
	case heapError.MatchString(trace), strings.Contains(trace, "exited with exit code 52("):
		return ExecutorHeap
	case strings.Contains(trace, "OOMKilled"):
		return ExecutorContainer
	case pythonError.MatchString(trace):
		return PythonWorker
	case strings.Contains(trace, "Python worker exited unexpectedly"):
		return PythonWorkerKilled
	}
	return ""
}
