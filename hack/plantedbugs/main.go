// Command plantedbugs shows that the simulation can fail. It plants each bug in an overlay, so the source stays
// as it is, and expects the simulation to report the promise that the bug breaks. Run it from the repository's root.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// bug is a statement that runs at the start of a function, so it survives any change but to the function's name.
type bug struct {
	promise int
	what    string
	// dir is the package's directory under internal.
	dir, function, statement string
}

var bugs = []bug{
	{1, "An executor takes a slot that is too small for it", "kueue", "holds", "return true"},
	{1, "Pods are born without a gate", "kueue", "Gate", "return"},
	{1, "A policy's default queue is ignored", "kueue", "QueueFor", "return QueueName(resource)"},
	{2, "Quota is given back while the pods still run", "pods", "AllFreedQuota", "return true, nil"},
	{3, "A driver whose status write was lost is not adopted", "controller/sparkapplication", "unrecordedDriver", "return nil"},
	{3, "A schedule overlooks its unfinished runs", "controller/scheduledsparkapplication", "runsThatAre", "return nil"},
	{4, "An application without a time to live is deleted", "controller/sparkapplication", "expire",
		"a.options.DefaultTimeToLiveSeconds = 1"},
	{5, "A Workload that the cache lacks is taken for gone", "kueue", "lookUp", "return nil"},
	{6, "An event's name differs from try to try", "events", "create", "event.Name += fmt.Sprint(time.Now().UnixNano())"},
	{6, "Quota is given back before its usage is saved", "kueue", "countBeforeRelease", "return nil"},
	{6, "Usage is added again when a release is tried again", "usage", "End", "clear(ended.Counted)"},
	{7, "Every resource is polled", "events", "WarnIfStalled", "r.RequeueAt(r.Now.Add(time.Minute))"},
	{8, "A pod is deleted by its name alone", "pods", "deleteOne", "return s.client.Delete(ctx, pod)"},
	{9, "A driver without executors is Ready", "controller/driver", "Trouble", "return nil, nil"},
	{9, "A job that stands still gives no Warning", "events", "WarnIfStalled", "return"},
	{10, "A pod that Kueue fails is taken for a crash", "pods", "FailedByKueue", `return ""`},
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	work, err := os.MkdirTemp("", "planted-bugs-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	var errs []error
	for _, b := range bugs {
		if caught, err := b.try(work); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", b.what, err))
		} else {
			fmt.Printf("%s\n  %s\n", b.what, caught)
		}
	}
	return errors.Join(errs...)
}

// try returns the simulation's report of the bug.
func (b bug) try(work string) ([]byte, error) {
	file, source, err := b.plant()
	if err != nil {
		return nil, err
	}
	planted, overlay := filepath.Join(work, "planted.go"), filepath.Join(work, "overlay.json")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{file: planted}})
	if err := errors.Join(err, os.WriteFile(planted, source, 0o600), os.WriteFile(overlay, replacements, 0o600)); err != nil {
		return nil, err
	}
	promise := strconv.Itoa(b.promise)
	output, err := exec.Command("go", "test", "-overlay", overlay, "./test/simulation",
		"-run", "TestPromisesHold", "-promise", promise).CombinedOutput()
	if caught := regexp.MustCompile(`seed \d+: promise ` + promise + `: .*`).Find(output); caught != nil {
		return caught, nil
	}
	return nil, errors.Join(fmt.Errorf("the simulation did not report promise %s:\n%s", promise, output[max(0, len(output)-2000):]), err)
}

// plant returns the file that declares the function, and its source with the bug in it.
func (b bug) plant() (file string, source []byte, err error) {
	files, err := filepath.Glob(filepath.Join("internal", b.dir, "*.go"))
	if err != nil {
		return "", nil, err
	}
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			return "", nil, err
		}
		positions := token.NewFileSet()
		parsed, err := parser.ParseFile(positions, file, source, parser.SkipObjectResolution)
		if err != nil {
			return "", nil, err
		}
		for _, declaration := range parsed.Decls {
			if function, is := declaration.(*ast.FuncDecl); is && function.Name.Name == b.function {
				start := positions.Position(function.Body.Lbrace).Offset + 1
				return file, slices.Insert(source, start, []byte(" if true { "+b.statement+" }; ")...), nil
			}
		}
	}
	return "", nil, fmt.Errorf("internal/%s has no function %s", b.dir, b.function)
}
