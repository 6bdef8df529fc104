package scheduledsparkapplication

import (
	"context"
	"errors"
	"testing"
	"time"
	_ "time/tzdata"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	testclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/controller/reconciler"
	"github.com/stoker-operator/stoker/internal/events"
	"github.com/stoker-operator/stoker/internal/schedules"
	"github.com/stoker-operator/stoker/internal/scope"
	"github.com/stoker-operator/stoker/internal/spark"
)

type spec = v1beta2.ScheduledSparkApplicationSpec

// at is a time of day, in UTC, on the day on which every test plays.
func at(clock string) time.Time {
	parsed, err := time.Parse(time.DateTime, "2026-06-01 "+clock+":00")
	if err != nil {
		panic(err)
	}
	return parsed
}

// world is an hourly schedule that was created at 00:30, and an operator that starts afresh for every reconcile.
type world struct {
	*WithT
	ctx    context.Context
	scheme *runtime.Scheme
	api    client.WithWatch
	key    client.ObjectKey
	scope  scope.Scope
	clock  *testclock.FakePassiveClock
	// stale, if set, is what the operator's cache holds.
	stale               client.Reader
	failSave, refuseRun error
	// created are the ticks of the runs that were ever created.
	created []string
	writes  int
}

func newWorld(t *testing.T, edit func(*spec)) *world {
	w := &world{WithT: NewWithT(t), ctx: t.Context(), scheme: runtime.NewScheme(), clock: testclock.NewFakePassiveClock(at("00:30"))}
	w.Expect(errors.Join(corev1.AddToScheme(w.scheme), v1beta2.AddToScheme(w.scheme))).To(Succeed())
	schedule := &v1beta2.ScheduledSparkApplication{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "etl", UID: "uid", Generation: 1,
			CreationTimestamp: metav1.NewTime(at("00:30"))},
		Spec: spec{Schedule: "@hourly", TimeZone: "UTC", Template: v1beta2.SparkApplicationSpec{
			Type: v1beta2.SparkApplicationTypePython, Image: new("spark"), MainApplicationFile: new("local:///etl.py"),
		}},
	}
	if edit != nil {
		edit(&schedule.Spec)
	}
	w.key = client.ObjectKeyFromObject(schedule)
	w.api = fake.NewClientBuilder().WithScheme(w.scheme).WithObjects(schedule).WithStatusSubresource(schedule).Build()
	return w
}

func (w *world) operatorClient() client.Client {
	reader := client.Reader(w.api)
	if w.stale != nil {
		reader = w.stale
	}
	return interceptor.NewClient(w.api, interceptor.Funcs{
		Get: func(ctx context.Context, _ client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
			return reader.Get(ctx, key, object)
		},
		List: func(ctx context.Context, _ client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			return reader.List(ctx, list, options...)
		},
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
			w.writes++
			run, isRun := object.(*v1beta2.SparkApplication)
			if isRun && w.refuseRun != nil {
				return w.refuseRun
			}
			object.SetCreationTimestamp(metav1.NewTime(w.clock.Now()))
			err := c.Create(ctx, object, options...)
			if isRun && err == nil && len(options) == 0 {
				w.created = append(w.created, run.ScheduledTime().Format("15:04"))
			}
			return err
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, object client.Object,
			_ ...client.SubResourceUpdateOption) error {
			if w.writes++; w.failSave != nil {
				return w.failSave
			}
			return c.Status().Update(ctx, object)
		},
	})
}

// reconcileAt runs one reconcile at each time, and returns how long the last asked to sleep.
func (w *world) reconcileAt(clocks ...string) (sleep time.Duration) {
	for _, clock := range clocks {
		w.clock.SetTime(at(clock))
		c := w.operatorClient()
		env := reconciler.Env{Client: c, APIReader: w.api, Events: &events.Publisher{Writer: c, APIReader: w.api}, Clock: w.clock,
			Scope: w.scope}
		result, err := New(env, spark.Options{}).Reconcile(w.ctx, reconcile.Request{NamespacedName: w.key})
		w.Expect(errors.Is(err, w.failSave)).To(BeTrue(), "the pass at %s returned %v", clock, err)
		sleep = result.RequeueAfter
	}
	return sleep
}

func (w *world) schedule() *v1beta2.ScheduledSparkApplication {
	schedule := &v1beta2.ScheduledSparkApplication{}
	w.Expect(w.api.Get(w.ctx, w.key, schedule)).To(Succeed())
	return schedule
}

func (w *world) edit(change func(*spec)) {
	schedule := w.schedule()
	change(&schedule.Spec)
	schedule.Generation++
	w.Expect(w.api.Update(w.ctx, schedule)).To(Succeed())
}

func (w *world) run(clock string) *v1beta2.SparkApplication {
	run := &v1beta2.SparkApplication{}
	w.Expect(w.api.Get(w.ctx, client.ObjectKey{Namespace: "team", Name: schedules.RunName("etl", at(clock))}, run)).To(Succeed())
	return run
}

func (w *world) end(state v1beta2.ApplicationStateType, clocks ...string) {
	for _, clock := range clocks {
		run := w.run(clock)
		run.Status.AppState.State = state
		w.Expect(w.api.Update(w.ctx, run)).To(Succeed())
	}
}

// existing returns the ticks of the runs that exist.
func (w *world) existing() (ticks []string) {
	var list v1beta2.SparkApplicationList
	w.Expect(w.api.List(w.ctx, &list)).To(Succeed())
	for _, run := range list.Items {
		ticks = append(ticks, run.ScheduledTime().Format("15:04"))
	}
	return ticks
}

func (w *world) events(reason string) (messages []string) {
	var list corev1.EventList
	w.Expect(w.api.List(w.ctx, &list)).To(Succeed())
	for _, event := range list.Items {
		if event.Reason == reason {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

func (w *world) readyReason() string {
	return meta.FindStatusCondition(w.schedule().Status.Conditions, stoker.ConditionReady).Reason
}

func suspend(value bool) func(*spec) { return func(s *spec) { s.Suspend = &value } }
func every(text string) func(*spec)  { return func(s *spec) { s.Schedule = text } }
func withPolicy(p v1beta2.ConcurrencyPolicy) func(*spec) {
	return func(s *spec) { s.ConcurrencyPolicy = p }
}
