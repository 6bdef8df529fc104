// Command bench measures an operator of the SparkApplication API beside two baselines: a bare client
// that makes the same writes, and real spark-submit. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

type settings struct {
	operator, against, kubeconfig, metricsURL, profiles string
	scale                                               float64
	rounds                                              int
}

// check refuses what would otherwise fail only after minutes of measuring.
func (s settings) check() error {
	switch {
	case s.against == "":
		return nil
	case s.kubeconfig != "":
		return errors.New("-against runs both operators on this machine, so it cannot be used with -kubeconfig")
	case s.rounds < 1:
		return errors.New("-rounds must be at least 1")
	}
	if _, err := exec.LookPath(s.against); err != nil {
		return fmt.Errorf("-against: %w", err)
	}
	return nil
}

// scaled shrinks a scenario's size for a quick run.
func (s settings) scaled(size int) int { return max(2, int(float64(size)*s.scale)) }

var scenarios = []struct {
	name string
	run  func(context.Context, *target) error
}{
	{"burst", burst},
	{"latency", latency},
	{"drain", drain},
	{"executors", executors},
	{"elastic", elastic},
	{"sharing", sharing},
	{"fairness", fairness},
	{"backlog", backlog},
	{"finished", finished},
}

func main() {
	var s settings
	var names []string
	for _, scenario := range scenarios {
		names = append(names, scenario.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&s.operator, "operator", "bin/stoker", "the operator's binary, run on a new control plane for each scenario")
	flags.StringVar(&s.against, "against", "", "a second operator binary; the two take turns at each scenario")
	flags.IntVar(&s.rounds, "rounds", 2, "with -against, how often each binary runs each scenario")
	flags.StringVar(&s.kubeconfig, "kubeconfig", "",
		"measure this cluster and the operator in it instead; it must serve "+busy+" and "+quiet+", but not "+bare)
	flags.StringVar(&s.metricsURL, "metrics-url", "", "that operator's metrics, for its CPU, memory and writes")
	flags.StringVar(&s.profiles, "profiles", "", "a directory for the operator's CPU and heap profiles")
	flags.Float64Var(&s.scale, "scale", 1, "multiplies every size")
	chosen := flags.String("scenarios", strings.Join(names, ","), "what to run")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	if err := s.check(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	log.SetLogger(logr.Discard())
	measure := withTarget
	if s.against != "" {
		measure = compareOperators
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for name := range strings.SplitSeq(*chosen, ",") {
		err := fmt.Errorf("there is no such scenario, only %v", names)
		if i := slices.Index(names, name); i >= 0 {
			fmt.Printf("== %s\n", name)
			err = measure(ctx, s, name, scenarios[i].run)
		}
		if errors.Is(err, errNoQueues) {
			fmt.Println(err)
		} else if err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", name, err)
			os.Exit(1)
		}
	}
}
