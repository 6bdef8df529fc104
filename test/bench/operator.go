package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/stoker-operator/stoker/test/controlplane"
)

// localOperator is the operator's binary, run against a control plane on this machine.
type localOperator struct {
	*controlplane.Process
	binary         string
	plane          *controlplane.Plane
	metrics, pprof string
}

func startOperator(binary string, plane *controlplane.Plane) (*localOperator, error) {
	o := &localOperator{binary: binary, plane: plane}
	for _, address := range []*string{&o.metrics, &o.pprof} {
		port, err := controlplane.FreePort()
		if err != nil {
			return nil, err
		}
		*address = fmt.Sprint("127.0.0.1:", port)
	}
	return o, o.start()
}

func (o *localOperator) start() (err error) {
	// GOGC is cleared, as in the chart. The control plane's programs have one of their own.
	o.Process, err = controlplane.StartProcess(filepath.Join(o.plane.Dir, "stoker.log"),
		[]string{"KUBECONFIG=" + o.plane.Kubeconfig, "GOGC="}, o.binary,
		"--namespaces="+busy+","+quiet, "--health-probe-bind-address=0", "--metrics-secure=false",
		"--metrics-bind-address="+o.metrics, "--pprof-bind-address="+o.pprof)
	return err
}

func (o *localOperator) restart() error {
	o.Kill()
	return o.start()
}

// peakMiB is the most that the process ever had resident. Only Linux tells.
func (o *localOperator) peakMiB() float64 {
	if o == nil {
		return math.NaN()
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", o.PID())) // Without it, the scan fails.
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kiB float64
	if _, err := fmt.Sscan(rest, &kiB); err != nil {
		return math.NaN()
	}
	return kiB / 1024
}
