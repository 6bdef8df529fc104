package cause

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func asIs(text string) string { return text }

const shutdown = `26/01/05 10:00:01 INFO ShutdownHookManager: Shutdown hook called
26/01/05 10:00:01 WARN ExecutorPodsWatchSnapshotSource: Kubernetes client has been closed.
java.util.concurrent.RejectedExecutionException: Task rejected
	at java.base/java.util.concurrent.ThreadPoolExecutor.reject(ThreadPoolExecutor.java:833)
Caused by: java.lang.InterruptedException
`

func TestFind(t *testing.T) {
	for name, c := range map[string]struct {
		log  string
		want Exception
	}{
		"no exception that ended the program": {log: shutdown},
		"a traceback that was cut off":        {log: "Traceback (most recent call last):\n  File \"a.py\", line 1"},
		"the last of a chain, with the logger's lines in between": {
			log: "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'a'\n\n" +
				"During handling of the above exception, another exception occurred:\n\nTraceback (most recent call last):\r\n" +
				"26/01/05 10:00:00 INFO BlockManager: Removed\nINFO: done\n  File \"a.py\", line 3\njobs.Stop\n" + shutdown,
			want: Exception{Text: "jobs.Stop"},
		},
		"the JVM's root cause, and not that of a later record": {
			log: "Exception in thread \"main\" java.lang.IllegalStateException: no input\n\tat Etl.main(Etl.java:3)\n" +
				"Caused by: java.io.IOException: closed\nCaused by: java.net.ConnectException: refused\n\t... 2 more\n" + shutdown,
			want: Exception{Text: "java.lang.IllegalStateException: no input; caused by java.net.ConnectException: refused"},
		},
		"the driver's heap": {
			log:  "Exception in thread \"main\" java.lang.OutOfMemoryError: Java heap space\n",
			want: Exception{Text: "java.lang.OutOfMemoryError: Java heap space", Shortage: DriverHeap},
		},
		"an executor's heap, wrapped by the program": {
			log: jvmStart + "java.lang.RuntimeException: step failed\nCaused by: org.apache.spark.SparkException: Job aborted due to " +
				"stage failure: Task 0 in stage 1.0 failed 4 times, most recent failure: Lost task 0.3 in stage 1.0 (TID 3) " +
				"(10.0.0.5 executor 2): java.lang.OutOfMemoryError: Java heap space\n",
			want: Exception{InTask: true, Shortage: ExecutorHeap,
				Text: "java.lang.RuntimeException: step failed; caused by java.lang.OutOfMemoryError: Java heap space"},
		},
		"a worker's MemoryError in a UDF": {
			log: "pyspark.errors.exceptions.captured.PythonException: \n  An exception was thrown from the Python worker. Please see " +
				"the stack trace below.\n" + pythonStart + "\n  File \"a.py\", line 9, in f\nMemoryError\n",
			want: Exception{Text: "MemoryError", InTask: true, Shortage: PythonWorker},
		},
		"a MemoryError in the driver, which no worker's limit explains": {
			log: "Traceback (most recent call last):\nMemoryError\n", want: Exception{Text: "MemoryError"},
		},
	} {
		NewWithT(t).Expect(Find(c.log, asIs)).To(Equal(c.want), name)
	}
}

func TestASecretIsHiddenBeforeALongLineIsCut(t *testing.T) {
	hide := func(line string) string { return strings.ReplaceAll(line, "opensesame", "?") }
	for padding := maxLine - 30; padding < maxLine; padding++ {
		found := Find(jvmStart+"Error: "+strings.Repeat("x", padding)+"opensesame"+strings.Repeat("é", 5000), hide)
		NewWithT(t).Expect(found.Text).To(And(Not(ContainSubstring("xo")), HaveSuffix("...")))
	}
}

func FuzzFind(f *testing.F) {
	f.Add(pythonStart + "\npy4j.protocol.Py4JJavaError:\n: a\nCaused by: " + pythonStart + "\nb\n" + shutdown)
	f.Add(jvmStart)
	f.Fuzz(func(t *testing.T, log string) {
		if text := Find(log, asIs).Text; len(text) > 2*maxLine+len("...; caused by ...") || strings.Contains(text, "\n") {
			t.Errorf("not one short line: %q", text)
		}
	})
}
