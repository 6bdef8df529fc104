package sparkapplication

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// scheduleRetry matters only while a schedule's status cannot be saved.
const scheduleRetry = 5 * time.Second

// awaitedBySchedule reports whether the application is the only record of its schedule's tick.
// Deleting it then would have the schedule run that tick again.
func (a *adapter) awaitedBySchedule(ctx context.Context) (bool, error) {
	controller, tick := metav1.GetControllerOfNoCopy(a.app), a.app.ScheduledTime()
	if controller == nil || controller.Kind != v1beta2.ScheduledSparkApplicationKind.Kind || tick.IsZero() || tick.After(a.Report.Now) {
		return false, nil
	}
	var schedule v1beta2.ScheduledSparkApplication
	err := a.APIReader.Get(ctx, client.ObjectKey{Namespace: a.app.Namespace, Name: controller.Name}, &schedule)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading the application's schedule: %w", err)
	}
	if schedule.UID != controller.UID || a.app.Labels[v1beta2.ScheduledAppNameLabel] != schedule.Name ||
		!tick.After(schedule.Status.LastTick.Time) {
		return false, nil
	}
	a.Report.RequeueAt(a.Report.Now.Add(scheduleRetry))
	return true, nil
}
