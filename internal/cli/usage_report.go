package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/usage"
)

// What a row of the usage report stands for.
const (
	byNamespace = "namespace"
	byQueue     = "queue"
	byJob       = "job"
)

// usageReport is the output of the usage command.
type usageReport struct {
	Time  metav1.Time `json:"time"`
	By    string      `json:"by"`
	Rows  []usageRow  `json:"rows"`
	Total usageRow    `json:"total"`
	// Notes say what the report cannot see.
	Notes []string `json:"notes"`
}

type usageKey struct {
	Namespace string `json:"namespace,omitempty"`
	Queue     string `json:"queue,omitempty"`
	Job       string `json:"job,omitempty"`
}

type usageRow struct {
	usageKey
	Jobs int `json:"jobs"`
	stoker.ResourceSeconds
	Floor     stoker.ResourceSeconds `json:"floor"`
	Burst     stoker.ResourceSeconds `json:"burst"`
	Preempted stoker.ResourceSeconds `json:"preempted"`
}

func (r *usageRow) add(more *stoker.Usage) {
	r.Jobs++
	r.ResourceSeconds, r.Preempted = usage.Sum(r.ResourceSeconds, more.ResourceSeconds), usage.Sum(r.Preempted, more.Preempted)
	r.Floor, r.Burst = usage.Sum(r.Floor, more.Floor), usage.Sum(r.Burst, more.Burst)
}

func usageOf(resources []resource, by string, now time.Time) *usageReport {
	report := &usageReport{Time: metav1.NewTime(now), By: by, Rows: []usageRow{}}
	rows, unmeasured := map[usageKey]*usageRow{}, 0
	for _, r := range resources {
		if r.Usage == nil || r.Kueue == nil {
			if r.finished() || r.driverRuns() {
				unmeasured++
			}
			continue
		}
		key := usageKey{Namespace: r.GetNamespace()}
		if by != byNamespace {
			key.Queue = r.Kueue.LocalQueue
		}
		if by == byJob {
			key.Job = r.String()
		}
		if rows[key] == nil {
			rows[key] = &usageRow{usageKey: key}
		}
		current := usage.Extend(r.Usage, now)
		rows[key].add(current)
		report.Total.add(current)
	}
	for _, row := range rows {
		report.Rows = append(report.Rows, *row)
	}
	slices.SortFunc(report.Rows, func(a, b usageRow) int {
		return cmp.Or(cmp.Compare(b.CPUSeconds, a.CPUSeconds), slices.Compare(a.names(byJob), b.names(byJob)))
	})
	report.Notes = []string{
		"Deleted jobs are left out, also those past their time to live. The metric stoker_usage_seconds_total has them.",
	}
	if unmeasured > 0 {
		report.Notes = append(report.Notes,
			fmt.Sprintf("Left out for having no record of usage, as when they ran without a queue: %s.", count(unmeasured, "job")))
	}
	if by == byQueue {
		report.Notes = append(report.Notes, "A job that has changed queues counts wholly for its latest one.")
	}
	return report
}

// names are the cells that identify a row.
func (k usageKey) names(by string) []string {
	return []string{k.Namespace, k.Queue, k.Job}[:1+slices.Index([]string{byNamespace, byQueue, byJob}, by)]
}

func (r *usageReport) write(p *page) {
	if len(r.Rows) == 0 {
		p.line("No job has held quota.")
	} else {
		header := usageKey{"NAMESPACE", "QUEUE", "JOB"}.names(r.By)
		table := [][]string{append(header, "JOBS", "SHARE OF CPU", "CPU-HOURS", "FLOOR", "BURST", "PREEMPTED", "GIB-HOURS", "GPU-HOURS")}
		whole := *apiresource.NewQuantity(r.Total.CPUSeconds, apiresource.DecimalSI)
		for _, row := range r.Rows {
			table = append(table, row.cells(r.By, bar(*apiresource.NewQuantity(row.CPUSeconds, apiresource.DecimalSI), whole)))
		}
		if total := r.Total; len(r.Rows) > 1 {
			total.Namespace = "Total"
			table = append(table, total.cells(r.By, ""))
		}
		p.table("", table)
	}
	p.line("")
	for _, text := range r.Notes {
		p.line(text)
	}
}

func (r usageRow) cells(by, share string) []string {
	cells := append(r.names(by), strconv.Itoa(r.Jobs), share)
	for _, seconds := range []int64{
		r.CPUSeconds, r.Floor.CPUSeconds, r.Burst.CPUSeconds, r.Preempted.CPUSeconds, r.MemoryGiBSeconds, r.GPUSeconds,
	} {
		cells = append(cells, hours(seconds))
	}
	return cells
}

// hours keeps two decimals, and does not let a little look like nothing.
func hours(seconds int64) string {
	switch text := strconv.FormatFloat(float64(seconds)/time.Hour.Seconds(), 'f', 2, 64); {
	case seconds == 0:
		return "0"
	case text == "0.00":
		return "<0.01"
	default:
		return text
	}
}

func (r *usageReport) writeCSV(out io.Writer) error {
	header := append(usageKey{byNamespace, byQueue, byJob}.names(r.By), "jobs")
	for _, part := range []string{"", "floor_", "burst_", "preempted_"} {
		header = append(header, part+"cpu_seconds", part+"memory_gib_seconds", part+"gpu_seconds")
	}
	records := [][]string{header}
	for _, row := range r.Rows {
		var record []string
		for _, name := range row.names(r.By) {
			record = append(record, textCell(name))
		}
		record = append(record, strconv.Itoa(row.Jobs))
		for _, part := range []stoker.ResourceSeconds{row.ResourceSeconds, row.Floor, row.Burst, row.Preempted} {
			for _, seconds := range []int64{part.CPUSeconds, part.MemoryGiBSeconds, part.GPUSeconds} {
				record = append(record, strconv.FormatInt(seconds, 10))
			}
		}
		records = append(records, record)
	}
	return csv.NewWriter(out).WriteAll(records)
}

// textCell puts an apostrophe before a name that a spreadsheet could take for a formula, a number, a date or a truth value.
func textCell(name string) string {
	if name != "" && !plainText.MatchString(name) || notText.MatchString(strings.ToLower(name)) {
		return "'" + name
	}
	return name
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z]`)
	notText   = regexp.MustCompile(`^(true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./]?\d[-./\d]*)$`)
)
