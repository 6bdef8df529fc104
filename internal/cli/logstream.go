package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/internal/pods"
	"github.com/stoker-operator/stoker/internal/spark"
)

// maxLogTries limits the retries for a log that has stopped growing or is not followed.
const maxLogTries = 3

// errOutput marks a failure to print, as opposed to one to read.
var errOutput = errors.New("writing the log")

type logOptions struct {
	follow, timestamps bool
	// tail is the number of earlier lines to begin with. A negative one means all.
	tail int64
}

func sparkState(pod *corev1.Pod) corev1.ContainerState {
	return pods.ContainerState(pod, spark.SparkContainer(pod))
}

func hasLog(pod *corev1.Pod) bool {
	state := sparkState(pod)
	return state.Running != nil || state.Terminated != nil
}

// streamLog prints the log of one pod's Spark container, each line once, however often the connection breaks.
func (c *cluster) streamLog(ctx context.Context, pod *corev1.Pod, options logOptions, out io.Writer, warn func(string)) error {
	printer := &logPrinter{out: out, timestamps: options.timestamps}
	var lastErr error
	for opened, tries := 0, 0; tries < maxLogTries; opened++ {
		// Every attempt's driver has the same name, so check the pod's UID before opening its log.
		live := &corev1.Pod{}
		err := c.Get(ctx, client.ObjectKeyFromObject(pod), live)
		if apierrors.IsNotFound(err) || err == nil && live.UID != pod.UID {
			if opened == 0 || lastErr != nil {
				warn(fmt.Sprintf("Pod %s went before all of its log was read.", pod.Name))
			}
			return nil
		}
		grows := options.follow && (err != nil || sparkState(live).Terminated == nil && !pods.Stopped(live))
		if err == nil {
			err = c.readLog(ctx, pod, grows, options.tail, printer)
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case denied(err), errors.Is(err, errOutput):
			return err
		case err == nil && !grows:
			return printer.flush()
		case err != nil && (!grows || pods.Deleted(live)):
			tries++
		case err != nil && lastErr == nil:
			warn(fmt.Sprintf("The log of %s broke off, and is opened again: %v", pod.Name, err))
		}
		// A stream also ends without an error when it times out, so only the pod can tell that the log is complete.
		if lastErr = err; !pause(ctx) {
			return context.Cause(ctx)
		}
	}
	return fmt.Errorf("reading the log of %s: %w", pod.Name, lastErr)
}

func (c *cluster) readLog(ctx context.Context, pod *corev1.Pod, follow bool, tail int64, printer *logPrinter) error {
	request := &corev1.PodLogOptions{Container: spark.SparkContainer(pod), Follow: follow, Timestamps: true}
	if !printer.second.IsZero() {
		request.SinceTime = &metav1.Time{Time: printer.second}
	} else if tail >= 0 {
		request.TailLines = &tail
	}
	stream, err := c.pods.Pods(pod.Namespace).GetLogs(pod.Name, request).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	return printer.copy(stream)
}

// logPrinter joins the streams of one log. A stream can only be resumed from a whole second, so it remembers
// which lines of the latest second it has printed.
type logPrinter struct {
	out        io.Writer
	timestamps bool

	second  time.Time
	printed map[string]int
	// unfinished is a last line without an end, which the next stream may complete.
	unfinished string
}

func (p *logPrinter) copy(stream io.Reader) error {
	resumedAt, repeats := p.second, maps.Clone(p.printed)
	for reader := bufio.NewReader(stream); ; {
		line, err := reader.ReadString('\n')
		if err != nil {
			if p.unfinished = line; errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		stamp, _, _ := strings.Cut(line, " ")
		at, err := time.Parse(time.RFC3339Nano, stamp)
		switch {
		case err != nil:
			// Only the kubelet's own error lines have no timestamp.
			return errors.New(strings.TrimSpace(line))
		case at.Before(resumedAt):
			continue
		case repeats[stamp] > 0:
			repeats[stamp]--
			continue
		case at.Truncate(time.Second).After(p.second):
			p.second, p.printed = at.Truncate(time.Second), map[string]int{}
		}
		p.printed[stamp]++
		if err := p.print(line); err != nil {
			return err
		}
	}
}

// flush prints the last line of a complete log, if it had no end.
func (p *logPrinter) flush() error {
	stamp, _, _ := strings.Cut(p.unfinished, " ")
	if _, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
		return p.print(p.unfinished + "\n")
	}
	if p.unfinished != "" {
		return errors.New(p.unfinished)
	}
	return nil
}

func (p *logPrinter) print(line string) error {
	if !p.timestamps {
		_, line, _ = strings.Cut(line, " ")
	}
	if _, err := io.WriteString(p.out, line); err != nil {
		return fmt.Errorf("%w: %w", errOutput, err)
	}
	return nil
}
