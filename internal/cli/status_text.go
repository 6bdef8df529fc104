package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// maxRows bounds the pods and runs that are listed as text.
const maxRows = 20

func (s *statusReport) write(p *page, now time.Time) {
	title := fmt.Sprintf("%s %s/%s is %s", s.Kind, s.Namespace, s.Name, s.Phase)
	if s.Reason != "" && !strings.EqualFold(s.Reason, s.Phase) {
		title += " (" + s.Reason + ")"
	}
	p.line(title)
	if s.Message != "" {
		p.table("  ", [][]string{{s.Message}})
	}
	p.line("")
	p.table("", s.facts(now))

	var rows [][]string
	if s.Schedule != nil {
		for _, run := range s.Schedule.Runs {
			rows = append(rows, []string{run.Name, run.Phase, run.Reason, age(run.Created.Time, now)})
		}
		writeBounded(p, "Runs", []string{"NAME", "STATUS", "REASON", "AGE"}, rows)
	}
	rows = nil
	for _, pod := range s.Pods {
		rows = append(rows,
			[]string{pod.Name, pod.Role, pod.State, cmp.Or(pod.Grant, "-"), cmp.Or(pod.Node, "-"), age(pod.Created.Time, now)})
	}
	writeBounded(p, "Pods", []string{"NAME", "ROLE", "STATE", "QUOTA", "NODE", "AGE"}, rows)

	rows = nil
	for _, attempt := range s.Attempts {
		took := "-"
		if !attempt.StartTime.IsZero() {
			took = age(attempt.StartTime.Time, attempt.EndTime.Time)
		}
		rows = append(rows, []string{strconv.Itoa(int(attempt.Run)), string(attempt.Outcome), took, age(attempt.EndTime.Time, now) + " ago",
			attempt.Message})
	}
	p.section("Attempts", []string{"RUN", "OUTCOME", "TOOK", "ENDED", "MESSAGE"}, rows)

	rows = nil
	for _, attempt := range s.Attempts {
		if attempt.HistoryURL != "" {
			rows = append(rows, []string{strconv.Itoa(int(attempt.Run)), attempt.HistoryURL})
		}
	}
	p.section("History", []string{"RUN", "URL"}, rows)

	rows = nil
	for _, step := range s.Timeline {
		mark := ""
		if step.Type == corev1.EventTypeWarning {
			mark = "!"
		}
		rows = append(rows, []string{age(step.Time.Time, now) + " ago", mark, step.Reason, step.Message})
	}
	p.section("Timeline", nil, rows)

	for i, text := range s.Notes {
		if i == 0 {
			p.line("")
		}
		p.line(text)
	}
}

func writeBounded(p *page, title string, header []string, rows [][]string) {
	p.section(title, header, rows[:min(len(rows), maxRows)])
	if len(rows) > maxRows {
		p.table("  ", [][]string{{fmt.Sprintf("and %d more, which -o yaml lists", len(rows)-maxRows)}})
	}
}

func (s *statusReport) facts(now time.Time) [][]string {
	facts := [][]string{{"Created", age(s.Created.Time, now) + " ago"}}
	add := func(name string, parts ...string) {
		if value := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", "); value != "" {
			facts = append(facts, []string{name, value})
		}
	}
	if schedule := s.Schedule; schedule != nil {
		add("Schedule", schedule.Schedule, schedule.TimeZone, "concurrency "+string(schedule.ConcurrencyPolicy))
		switch next := schedule.NextRun.Time; {
		case next.IsZero():
		case s.Phase == stoker.PhaseSuspended && next.Before(now):
			add("Next run", "as soon as it is resumed")
		case next.Before(now):
			add("Next run", "due since "+age(next, now)+" ago")
		default:
			add("Next run", next.In(now.Location()).Format("2006-01-02 15:04:05 MST"), "in "+age(now, next))
		}
	}
	if queue := s.Queue; queue == nil {
		add("Queue", "none")
	} else {
		add("Queue", queue.LocalQueue, labelled("ClusterQueue ", queue.ClusterQueue),
			labelled("flavor ", strings.Join(queue.Flavors, " and ")))
		add("Cluster", queue.Cluster)
		add("Requests", amounts(queue.Requests))
		if floor := queue.Floor; floor == nil {
			add("Quota", quotaState(queue, now), s.Place.String())
		} else {
			add("Quota", quotaState(queue, now))
			add("Floor", floorState(floor, now), s.Place.String())
		}
		if queue.Evictions > 0 {
			add("Evicted", count(int(queue.Evictions), "time"), "last reason "+queue.LastEvictionReason)
		}
		if preemptions := queue.BurstPreemptions; preemptions != nil {
			parts := []string{count(int(preemptions.Count), "burst")}
			for _, preemptor := range preemptions.Preemptors {
				parts = append(parts, fmt.Sprintf("%d to %s", preemptor.Count, preemptor.Description()))
			}
			add("Gave back", parts...)
		}
		if grants := queue.Grants; grants != nil && *grants != (stoker.Grants{}) {
			name := "Executors"
			if s.Kind == "SparkCluster" {
				name = "Workers"
			}
			waiting := "waiting for quota"
			if s.MaxRunning != nil && grants.Floor+grants.Burst >= *s.MaxRunning {
				waiting = "held back by maxRunning"
			}
			add(name, fmt.Sprintf("%d on reserved quota, %d bursting, %d %s", grants.Floor, grants.Burst, grants.Waiting, waiting))
		}
	}
	if used := s.Usage; used != nil && used.CPUSeconds > 0 {
		add("Used", hours(used.CPUSeconds)+" CPU-hours", hours(used.MemoryGiBSeconds)+" GiB-hours")
	}
	add("Policies", s.Policies...)
	if s.Kind == v1beta2.SparkApplicationKind.Kind {
		add("Spark UI", s.Address)
	} else {
		add("Address", s.Address)
	}
	return facts
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

func quotaState(queue *stoker.KueueStatus, now time.Time) string {
	switch {
	case queue.State == stoker.WorkloadPending && queue.QueuedTime != nil:
		return "awaited for " + age(queue.QueuedTime.Time, now)
	case queue.State == stoker.WorkloadAdmitted && queue.QueuedTime != nil && queue.AdmittedTime != nil:
		return fmt.Sprintf("held for %s, after %s in the queue", age(queue.AdmittedTime.Time, now),
			age(queue.QueuedTime.Time, queue.AdmittedTime.Time))
	case queue.State == stoker.WorkloadFinished, queue.State == stoker.WorkloadReleased:
		return "released"
	default:
		return strings.ToLower(string(queue.State))
	}
}

func floorState(floor *stoker.FloorStatus, now time.Time) string {
	switch {
	case floor.State == stoker.FloorReleasing:
		return "being given back for a pause"
	case floor.State == stoker.FloorReleased:
		return "given back for a pause"
	case floor.State == stoker.FloorPending && floor.QueuedTime != nil:
		return fmt.Sprintf("%s awaited for %s", amounts(floor.Requests), age(floor.QueuedTime.Time, now))
	case floor.State == stoker.FloorAdmitted && floor.AdmittedTime != nil:
		return "held again for " + age(floor.AdmittedTime.Time, now)
	default:
		return strings.ToLower(string(floor.State))
	}
}

func (p *place) String() string {
	switch {
	case p == nil:
		return ""
	case p.InNamespace:
		return fmt.Sprintf("number %d of this namespace's %d in line", p.Position, p.Of)
	default:
		return fmt.Sprintf("number %d of %d in line", p.Position, p.Of)
	}
}
