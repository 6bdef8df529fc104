package scheduledsparkapplication

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/schedules"
	"github.com/stoker-operator/stoker/internal/scope"
)

func TestRuns(t *testing.T) {
	lostWrite := errors.New("connection reset")
	refusal := apierrors.NewForbidden(schema.GroupResource{}, "etl", errors.New("a policy says no"))
	for name, c := range map[string]struct {
		spec func(*spec)
		play func(*world)
		// created are the ticks that got a run, and left those whose run still exists, if fewer.
		created, left string
	}{
		"one per tick, side by side by default": {created: "01:00 02:00", play: func(w *world) {
			w.Expect(w.reconcileAt("00:30")).To(Equal(30 * time.Minute))
			w.Expect(w.reconcileAt("00:59", "01:00")).To(Equal(time.Hour))
			w.reconcileAt("01:00", "01:20", "02:00")
			w.Expect(w.schedule().Status.ActiveRunNames).To(Equal([]string{"etl-1780279200", "etl-1780275600"}))
			w.Expect(w.events(v1beta2.EventRunCreated)).To(HaveLen(2))
		}},
		"an interval does not drift with late reconciles": {spec: every("@every 20m"), created: "00:50 01:10", play: func(w *world) {
			w.Expect(w.reconcileAt("00:35", "00:57", "01:11")).To(Equal(19 * time.Minute))
		}},
		"missed ticks give one run": {created: "05:00", play: func(w *world) {
			w.reconcileAt("00:30", "05:10", "05:11")
			w.Expect(w.events(v1beta2.EventTicksMissed)).To(ConsistOf(ContainSubstring("since 2026-06-01T01:00:00Z")))
		}},
		"a tick before the operator first saw it": {created: "01:00", play: func(w *world) { w.reconcileAt("01:10") }},
		"lost status writes": {spec: withPolicy(v1beta2.ConcurrencyReplace), created: "01:00", play: func(w *world) {
			w.reconcileAt("00:30")
			w.failSave = lostWrite
			w.reconcileAt("01:00", "01:01")
			w.failSave = nil
			w.reconcileAt("01:02")
			w.Expect(w.schedule().Status.LastRun.Time).To(BeTemporally("==", at("01:00")))
			w.Expect(w.events(v1beta2.EventRunCreated)).To(HaveLen(1))
		}},
		"history waits for the status": {spec: func(s *spec) { s.SuccessfulRunHistoryLimit = new(int32(0)) }, created: "01:00",
			left: "none", play: func(w *world) {
				w.reconcileAt("00:30")
				w.failSave = lostWrite
				w.reconcileAt("01:00")
				w.end(v1beta2.StateCompleted, "01:00")
				w.reconcileAt("01:01", "01:02")
				w.Expect(w.existing()).To(HaveLen(1))
				w.failSave = nil
				w.reconcileAt("01:03", "01:04")
			}},
		"a stale cache, and a run that is gone": {created: "01:00", left: "none", play: func(w *world) {
			w.reconcileAt("00:30")
			w.stale = fake.NewClientBuilder().WithScheme(w.scheme).WithObjects(w.schedule()).Build()
			w.reconcileAt("01:00")
			w.Expect(w.api.Delete(w.ctx, w.run("01:00"))).To(Succeed())
			w.reconcileAt("01:01")
		}},
		"a clock that goes back": {created: "01:00", left: "none", play: func(w *world) {
			w.reconcileAt("00:30", "01:00")
			w.Expect(w.api.Delete(w.ctx, w.run("01:00"))).To(Succeed())
			w.edit(every("0 * * * *"))
			w.reconcileAt("00:55", "01:00")
		}},
		"Forbid skips a tick for a queued run": {spec: withPolicy(v1beta2.ConcurrencyForbid), created: "01:00 03:00", play: func(w *world) {
			w.reconcileAt("00:30", "01:00", "02:00")
			w.end(v1beta2.StateFailed, "01:00")
			w.reconcileAt("02:10", "03:00")
			w.Expect(w.events(v1beta2.EventRunSkipped)).To(HaveLen(1))
		}},
		"Forbid with a cache that lacks the run": {spec: withPolicy(v1beta2.ConcurrencyForbid), created: "01:00", play: func(w *world) {
			w.reconcileAt("00:30", "01:00")
			w.stale = fake.NewClientBuilder().WithScheme(w.scheme).WithObjects(w.schedule()).Build()
			w.reconcileAt("02:00")
		}},
		"Replace deletes only unfinished runs": {spec: withPolicy(v1beta2.ConcurrencyReplace), created: "01:00 02:00 03:00",
			left: "01:00 03:00", play: func(w *world) {
				w.reconcileAt("00:30", "01:00")
				w.end(v1beta2.StateCompleted, "01:00")
				w.reconcileAt("02:00", "03:00")
			}},
		"Replace keeps a run whose successor is refused": {spec: withPolicy(v1beta2.ConcurrencyReplace), created: "01:00",
			play: func(w *world) {
				w.reconcileAt("00:30", "01:00")
				w.refuseRun = refusal
				w.reconcileAt("02:00")
			}},
		"a refused run is tried again": {created: "01:00", play: func(w *world) {
			w.refuseRun = refusal
			w.Expect(w.reconcileAt("00:30", "01:00", "01:05")).To(Equal(time.Minute))
			w.Expect(w.readyReason()).To(Equal(v1beta2.ReasonRunRefused))
			w.Expect(w.events(v1beta2.EventRunRefused)).To(ConsistOf(ContainSubstring("a policy says no")))
			w.refuseRun = nil
			w.reconcileAt("01:06")
			w.Expect(w.readyReason()).To(Equal(v1beta2.ReasonScheduled))
		}},
		"someone else's application is neither counted nor deleted": {spec: withPolicy(v1beta2.ConcurrencyReplace), created: "02:00",
			left: "01:00 02:00", play: func(w *world) {
				other := schedules.NewRun(w.schedule(), at("01:00"))
				other.OwnerReferences = nil
				w.Expect(w.api.Create(w.ctx, other)).To(Succeed())
				w.reconcileAt("00:30", "01:00")
				w.Expect(w.readyReason()).To(Equal(v1beta2.ReasonRunRefused))
				w.reconcileAt("02:00")
			}},
		"history keeps the newest of each outcome": {
			spec: func(s *spec) { s.FailedRunHistoryLimit = new(int32(2)) }, created: "01:00 02:00 03:00 04:00 05:00 06:00",
			left: "02:00 04:00 05:00 06:00",
			play: func(w *world) {
				w.reconcileAt("00:30", "01:00", "02:00", "03:00", "04:00", "05:00", "06:00")
				w.end(v1beta2.StateCompleted, "01:00", "02:00")
				w.end(v1beta2.StateFailed, "03:00", "04:00", "05:00")
				w.reconcileAt("06:10")
				w.Expect(w.schedule().Status.PastFailedRunNames).To(Equal([]string{w.run("05:00").Name, w.run("04:00").Name}))
			}},
		"edits move the next run both ways": {spec: every("0 6 * * *"), created: "07:00", play: func(w *world) {
			w.reconcileAt("00:30")
			w.edit(every("10 4 * * *"))
			w.Expect(w.reconcileAt("01:10")).To(Equal(3 * time.Hour))
			w.edit(every("0 9 * * *"))
			w.Expect(w.reconcileAt("05:00")).To(Equal(4 * time.Hour))
			w.edit(func(s *spec) { s.TimeZone = "Europe/Paris" })
			w.reconcileAt("06:00", "07:00")
		}},
		"an edit of the template leaves the interval alone": {spec: every("@every 1h"), created: "01:30", play: func(w *world) {
			w.reconcileAt("00:30")
			w.edit(func(s *spec) { s.Template.Image = new("newer") })
			w.reconcileAt("01:00", "01:30")
			w.Expect(w.run("01:30").Spec.Image).To(HaveValue(Equal("newer")))
		}},
		"a suspension owes one run": {created: "03:00", play: func(w *world) {
			w.reconcileAt("00:30")
			w.edit(suspend(true))
			w.Expect(w.reconcileAt("00:40", "01:00", "02:00")).To(BeZero())
			w.edit(suspend(false))
			w.reconcileAt("03:30")
			w.Expect(w.readyReason()).To(Equal(v1beta2.ReasonScheduled))
		}},
		"created suspended, it owes none": {spec: suspend(true), created: "04:00", play: func(w *world) {
			w.reconcileAt("00:30")
			w.edit(suspend(false))
			w.reconcileAt("03:30", "04:00")
		}},
		"a takeover keeps the next run and the history": {spec: every("@every 1h"), created: "00:45", play: func(w *world) {
			schedule := w.schedule()
			schedule.Status = v1beta2.ScheduledSparkApplicationStatus{ScheduleState: v1beta2.ScheduleStateScheduled,
				NextRun: metav1.NewTime(at("00:45"))}
			w.Expect(w.api.Status().Update(w.ctx, schedule)).To(Succeed())
			old := schedules.NewRun(schedule, at("00:10"))
			old.Annotations, old.OwnerReferences[0].Controller, old.Status.AppState.State = nil, nil, v1beta2.StateCompleted
			w.Expect(w.api.Create(w.ctx, old)).To(Succeed())
			w.reconcileAt("00:40", "00:45")
			w.Expect(w.schedule().Status.PastSuccessfulRunNames).To(ConsistOf(old.Name))
			w.end(v1beta2.StateCompleted, "00:45")
			w.reconcileAt("00:50")
		}},
		"only in a namespace that is served": {created: "02:00", play: func(w *world) {
			var err error
			w.scope, err = scope.New(nil, "spark=on")
			w.Expect(err).NotTo(HaveOccurred())
			w.reconcileAt("00:30", "01:00")
			w.Expect(w.writes).To(BeZero())
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{"spark": "on"}}}
			w.Expect(w.api.Create(w.ctx, namespace)).To(Succeed())
			w.failSave = lostWrite
			w.reconcileAt("02:00")
			w.failSave, namespace.Labels = nil, nil
			w.Expect(w.api.Update(w.ctx, namespace)).To(Succeed())
			w.reconcileAt("03:00", "04:00")
			w.Expect(w.schedule().Status.LastTick.Time).To(BeTemporally("==", at("02:00")))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.spec)
			c.play(w)
			w.Expect(strings.Join(w.created, " ")).To(Equal(c.created))
			switch c.left {
			case "":
				w.Expect(w.existing()).To(Equal(w.created))
			case "none":
				w.Expect(w.existing()).To(BeEmpty())
			default:
				w.Expect(w.existing()).To(Equal(strings.Fields(c.left)))
			}
		})
	}
}

func TestAPassWithNothingNewWritesNothing(t *testing.T) {
	for _, edit := range []func(*spec){nil, suspend(true), every("never"), withPolicy(v1beta2.ConcurrencyForbid)} {
		w := newWorld(t, edit)
		w.reconcileAt("00:30", "01:00", "02:00")
		w.writes = 0
		w.reconcileAt("02:01", "02:59")
		w.Expect(w.writes).To(BeZero())
	}
}

func TestAnInvalidScheduleNamesTheFieldAndRecovers(t *testing.T) {
	for path, edit := range map[string]func(*spec){
		"spec.schedule":                  every("invalid-cron"),
		"spec.timeZone":                  func(s *spec) { s.TimeZone = "Mars/Olympus" },
		"spec.concurrencyPolicy":         withPolicy("forbid"),
		"spec.failedRunHistoryLimit":     func(s *spec) { s.FailedRunHistoryLimit = new(int32(-1)) },
		"spec.successfulRunHistoryLimit": func(s *spec) { s.SuccessfulRunHistoryLimit = new(int32(-1)) },
		"spec.template.driver.memory":    func(s *spec) { s.Template.Driver.Memory = new("lots") },
	} {
		t.Run(path, func(t *testing.T) {
			w := newWorld(t, nil)
			w.reconcileAt("00:30")
			valid := w.schedule().Spec
			w.edit(edit)
			w.Expect(w.reconcileAt("00:40", "01:00")).To(BeZero())
			w.Expect(w.schedule().Status).To(And(
				HaveField("ScheduleState", v1beta2.ScheduleStateFailedValidation), HaveField("Reason", HavePrefix(path+": ")),
				HaveField("NextRun", BeZero())))
			w.Expect(w.events(v1beta2.EventScheduleInvalid)).To(HaveLen(1))

			w.edit(func(s *spec) { *s = valid })
			w.reconcileAt("01:30", "02:00")
			w.Expect(w.schedule().Status).To(And(HaveField("ScheduleState", v1beta2.ScheduleStateScheduled), HaveField("Reason", "")))
			w.Expect(w.created).To(ConsistOf("02:00"))
		})
	}
}

func TestRunsInheritLabelsButNotThoseOfAnApplySet(t *testing.T) {
	kept := map[string]string{
		"kueue.x-k8s.io/queue-name": "spark", "kueue.x-k8s.io/priority-class": "low", "app.kubernetes.io/instance": "ads",
	}
	schedule := &v1beta2.ScheduledSparkApplication{ObjectMeta: metav1.ObjectMeta{
		Name:        "etl",
		Labels:      map[string]string{"applyset.kubernetes.io/part-of": "x", v1beta2.ScheduledAppNameLabel: "x"},
		Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "x"},
	}}
	for key, value := range kept {
		schedule.Labels[key] = value
	}
	kept[v1beta2.ScheduledAppNameLabel] = "etl"
	g, run := NewWithT(t), schedules.NewRun(schedule, at("01:00"))
	g.Expect(run.Labels).To(Equal(kept))
	g.Expect(run.Annotations).To(Equal(map[string]string{v1beta2.ScheduledTimeAnnotation: "2026-06-01T01:00:00Z"}))
}

func TestRunNamesFitAndDiffer(t *testing.T) {
	g := NewWithT(t)
	var seen []string
	for _, stem := range []string{strings.Repeat("a", 62), strings.Repeat("a.", 31), "b" + strings.Repeat("a.", 31)} {
		for length := 40; length <= 62; length++ {
			name := schedules.RunName(fmt.Sprint(stem[:length], "z"), at("01:00"))
			g.Expect(slices.Concat(validation.IsDNS1123Subdomain(name), validation.IsValidLabelValue(name))).To(BeEmpty(), name)
			g.Expect(seen).NotTo(ContainElement(name))
			seen = append(seen, name)
		}
	}
}

func TestWarningsNameTheTemplate(t *testing.T) {
	w := newWorld(t, func(s *spec) { s.Template.Driver.PodName = new("fixed") })
	w.reconcileAt("00:30", "01:00")
	w.Expect(w.events(stoker.EventFieldIgnored)).To(ConsistOf(HavePrefix("spec.template.driver.podName: ")))
}
