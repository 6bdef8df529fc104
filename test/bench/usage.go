package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/discovery"
)

// usage is what the operator has used since it started. It is not a number where its metrics are not at hand.
type usage struct{ cpuSeconds, residentMiB, liveMiB, writes, reads float64 }

func (t *target) usage(ctx context.Context) (usage, error) {
	if t.metricsURL == "" {
		return usage{math.NaN(), math.NaN(), math.NaN(), math.NaN(), math.NaN()}, nil
	}
	page, err := fetch(ctx, t.metricsURL)
	var u usage
	for line := range strings.Lines(string(page)) {
		value := sampleValue(line)
		switch requests := strings.HasPrefix(line, "rest_client_requests_total"); {
		case strings.HasPrefix(line, "process_cpu_seconds_total"):
			u.cpuSeconds = value
		case strings.HasPrefix(line, "process_resident_memory_bytes"):
			u.residentMiB = value / (1 << 20)
		case strings.HasPrefix(line, "go_gc_heap_live_bytes"):
			u.liveMiB = value / (1 << 20)
		case requests && strings.Contains(line, `method="GET"`):
			u.reads += value
		case requests:
			u.writes += value
		}
	}
	return u, err
}

// sampleValue returns the number in a line of metrics, or 0 for a comment.
func sampleValue(line string) float64 {
	value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' ')+1:]), 64)
	return value
}

// dryRuns returns how many the API server has answered. The operator's own metrics count them among its writes.
func (t *target) dryRuns(ctx context.Context) (float64, error) {
	server, err := discovery.NewDiscoveryClientForConfig(t.config)
	if err != nil {
		return 0, err
	}
	page, err := server.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	count := 0.0
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "apiserver_request_total") && strings.Contains(line, `dry_run="All"`) {
			count += sampleValue(line)
		}
	}
	return count, err
}

func (u usage) memory() string {
	return fmt.Sprintf("%.0f MiB resident, %.0f of live heap", u.residentMiB, u.liveMiB)
}

// usageAtRest waits until the operator has stopped making requests.
func (t *target) usageAtRest(ctx context.Context) (usage, error) {
	// An operator in a cluster never stops renewing its lease.
	renewals := 0.0
	if t.local == nil {
		renewals = 4
	}
	for last := math.Inf(-1); ; time.Sleep(2 * time.Second) {
		now, err := t.usage(ctx)
		if err != nil || now.writes+now.reads <= last+renewals || math.IsNaN(now.writes) {
			return now, err
		}
		last = now.writes + now.reads
	}
}

// cost runs a load, and returns what the operator used for it. Memory is that at the end.
func (t *target) cost(ctx context.Context, load func() error) (usage, error) {
	before, err := t.usageAtRest(ctx)
	if err != nil {
		return usage{}, err
	}
	if err := load(); err != nil {
		return usage{}, err
	}
	after, err := t.usageAtRest(ctx)
	after.cpuSeconds -= before.cpuSeconds
	after.writes -= before.writes
	after.reads -= before.reads
	return after, err
}

// profile saves one of the operator's profiles, such as "heap" or "profile?seconds=10", if that was asked for.
func (t *target) profile(ctx context.Context, which string) {
	if t.profiles == "" || t.local == nil {
		return
	}
	name, _, _ := strings.Cut(which, "?")
	content, err := fetch(ctx, "http://"+t.local.pprof+"/debug/pprof/"+which)
	if err == nil {
		err = os.WriteFile(filepath.Join(t.profiles, t.scenario+"-"+name+".pprof"), content, 0o600)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "No profile:", err)
	}
}

func fetch(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, bytes.TrimSpace(content))
	}
	return content, err
}
