package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

type app = v1beta2.SparkApplication

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) metav1.Time {
	return metav1.NewTime(epoch.Add(time.Duration(seconds) * time.Second))
}

func newApp(name string, edits ...func(*app)) *app {
	return edited(&app{
		ObjectMeta: metav1.ObjectMeta{Namespace: "etl", Name: name, UID: types.UID(name), CreationTimestamp: at(0)},
	}, edits...)
}

func edited(a *app, edits ...func(*app)) *app {
	a = a.DeepCopy()
	for _, edit := range edits {
		edit(a)
	}
	return a
}

func state(s v1beta2.ApplicationStateType) func(*app) {
	return func(a *app) { a.Status.Phase, a.Status.AppState.State = string(s), s }
}

func step(reason string, seconds int) func(*app) {
	return func(a *app) {
		next := stoker.Step{Sequence: 1, Reason: reason, Time: at(seconds), Type: corev1.EventTypeNormal}
		if n := len(a.Status.Timeline); n > 0 {
			next.Sequence = a.Status.Timeline[n-1].Sequence + 1
		}
		if strings.Contains(reason, "Failed") {
			next.Type = corev1.EventTypeWarning
		}
		a.Status.Timeline = append(a.Status.Timeline, next)
	}
}

func everywhere(string) bool { return true }

// leading returns a watcher that has been elected.
func leading[T client.Object](blank T, f family[T]) *watcher[T] {
	elected := make(chan struct{})
	close(elected)
	return newWatcher(blank, f, elected, everywhere)
}

// play adds the first version of an application, and updates it once for each list of edits.
func play(w *watcher[*app], a *app, updates ...[]func(*app)) {
	w.OnAdd(a, true)
	for _, edits := range updates {
		next := edited(a, edits...)
		w.OnUpdate(a, next)
		a = next
	}
}

func then(edits ...func(*app)) []func(*app) { return edits }

// expectSeries compares the series that start with a prefix and are not zero. A key lists label values
// in the order of their names; a histogram or summary gives its _count and _sum.
func expectSeries(t *testing.T, collector prometheus.Collector, prefix string, want map[string]float64) {
	t.Helper()
	got := map[string]float64{}
	for key, value := range gather(t, collector) {
		if strings.HasPrefix(key, prefix) && value != 0 {
			got[key] = value
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("series (-want +got):\n%s", diff)
	}
}

func gather(t *testing.T, collectors ...prometheus.Collector) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var values []string
			for _, label := range m.GetLabel() {
				values = append(values, label.GetValue())
			}
			key := func(suffix string) string { return fmt.Sprint(family.GetName()+suffix, values) }
			if m.Histogram == nil && m.Summary == nil {
				series[key("")] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
				continue
			}
			series[key("_count")] = float64(m.GetHistogram().GetSampleCount() + m.GetSummary().GetSampleCount())
			series[key("_sum")] = m.GetHistogram().GetSampleSum() + m.GetSummary().GetSampleSum()
		}
	}
	return series
}
