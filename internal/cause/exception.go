// Package cause finds, in the end of a driver's log, the exception that the driver failed with. It is pure.
package cause

import (
	"regexp"
	"slices"
	"strings"
)

const (
	pythonStart = "Traceback (most recent call last):"
	jvmStart    = `Exception in thread "main" `
	// maxLine bounds each of the two lines that are kept, so that both and the advice fit in an event.
	maxLine = 300
)

var (
	// exceptionLine matches "Type" and "Type: message". The lower-case letter tells a type from a log level.
	exceptionLine = regexp.MustCompile(`^[A-Za-z_][\w.$<>]*[a-z][\w.$<>]*(:( .*)?)?$`)
	// logLine matches a line of Spark's logger, in its plain and its JSON layout.
	logLine = regexp.MustCompile(`^(\d\d(\d\d)?[/-]\d\d[/-]\d\d[ T]\d\d:|\{"ts":)`)
	// abortedJob matches what Spark writes before the failure of the task that ended a job.
	abortedJob = regexp.MustCompile(`^.*Job aborted due to stage failure: .*? most recent failure: Lost task .*? executor \w+\): `)
)

// Exception is the last exception in a log that the program did not catch, as far as a log can tell.
type Exception struct {
	// Text is its type and message, followed by those of its root cause. It is "" if the log has none.
	Text string
	// InTask means that it was thrown on an executor, or that an executor was lost.
	InTask bool
	// Shortage is the memory that it says ran out.
	Shortage Shortage
}

// Find reads the last Python traceback, or the last exception of the JVM's main thread. Secrets are hidden
// before a line is cut, since half a secret would not be recognized.
func Find(log string, hideSecrets func(string) string) Exception {
	lines, ofWorker := lastTrace(strings.Split(strings.ReplaceAll(log, "\r\n", "\n"), "\n"))
	if len(lines) == 0 {
		return Exception{}
	}
	outer, root := lines[0], ""
	if strings.HasPrefix(outer, "py4j.protocol.Py4JJavaError") && len(lines) > 1 {
		outer = strings.TrimPrefix(lines[1], ": ") // The first line names only the method that Python called.
	}
	if message, wrapped := strings.CutSuffix(strings.TrimSpace(outer), ":"); wrapped && len(lines) > 1 {
		outer = message + ": " + strings.TrimSpace(lines[1]) // The message begins on a line of its own.
	}
	found := Exception{InTask: ofWorker || slices.ContainsFunc(lines, abortedJob.MatchString)}
	outer = abortedJob.ReplaceAllString(outer, "")
	for i, line := range lines {
		switch text, isCause := strings.CutPrefix(line, "Caused by: "); {
		case strings.HasSuffix(line, pythonStart):
			// That of a Python worker, inside the JVM's exception.
			if inner := fromException(lines[i+1:]); len(inner) > 0 {
				root = inner[0]
			}
		case isCause:
			root = abortedJob.ReplaceAllString(text, "")
		}
	}
	if strings.HasSuffix(outer, pythonStart) && root != "" {
		outer = root
	}
	found.Shortage = shortageIn(strings.Join(lines, "\n"), found.InTask)
	found.Text = cut(hideSecrets(outer))
	if root != "" && !strings.Contains(outer, root) {
		found.Text += "; caused by " + cut(hideSecrets(root))
	}
	return found
}

// lastTrace returns the lines of the last exception, from the one that names it and without the JVM's stack frames.
// It also reports whether PySpark introduced that as a worker's.
func lastTrace(lines []string) (trace []string, ofWorker bool) {
	for i, line := range slices.Backward(lines) {
		if text, isJVM := strings.CutPrefix(line, jvmStart); isJVM {
			return untilNextRecord(append([]string{text}, lines[i+1:]...)), false
		}
		if line == pythonStart {
			introduction := strings.Join(lines[max(0, i-3):i], "")
			return untilNextRecord(fromException(lines[i+1:])), strings.Contains(introduction, "was thrown from the Python worker")
		}
	}
	return nil, false
}

// fromException skips the frames of a Python traceback.
func fromException(lines []string) []string {
	if i := slices.IndexFunc(lines, exceptionLine.MatchString); i >= 0 {
		return lines[i:]
	}
	return nil
}

// untilNextRecord ends a trace where the logger begins another. The logger's other lines may come in the middle of a
// trace, because Python writes to standard output and the JVM to standard error.
func untilNextRecord(lines []string) (trace []string) {
	for i, line := range lines {
		switch {
		case logLine.MatchString(line):
			if i+1 < len(lines) && exceptionLine.MatchString(lines[i+1]) {
				return trace
			}
		case strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "\tat "):
			trace = append(trace, line)
		}
	}
	return trace
}

func cut(line string) string {
	if line = strings.TrimSpace(line); len(line) > maxLine {
		return strings.ToValidUTF8(line[:maxLine], "") + "..."
	}
	return line
}
