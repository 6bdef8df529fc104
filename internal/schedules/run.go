// Package schedules validates a ScheduledSparkApplication and builds its runs. It is pure, and shared by the controller and the plugin.
package schedules

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/digest"
	"github.com/stoker-operator/stoker/internal/spark"
)

// NewRun returns the application that a schedule creates for a tick.
func NewRun(schedule *v1beta2.ScheduledSparkApplication, tick time.Time) *v1beta2.SparkApplication {
	labels := map[string]string{}
	for key, value := range schedule.Labels {
		if !spark.InvitesPruning(key) && !strings.HasPrefix(key, stoker.Prefix) {
			labels[key] = value
		}
	}
	labels[v1beta2.ScheduledAppNameLabel] = schedule.Name
	return &v1beta2.SparkApplication{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       schedule.Namespace,
			Name:            RunName(schedule.Name, tick),
			Labels:          labels,
			Annotations:     map[string]string{v1beta2.ScheduledTimeAnnotation: tick.UTC().Format(time.RFC3339)},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(schedule, v1beta2.ScheduledSparkApplicationKind)},
		},
		Spec: *schedule.Spec.Template.DeepCopy(),
	}
}

// RunName names the run of a tick. The name must fit a label value, so a long one is truncated and made unique by a hash.
func RunName(schedule string, tick time.Time) string {
	suffix := fmt.Sprintf("-%d", tick.Unix())
	if len(schedule)+len(suffix) > validation.LabelValueMaxLength {
		suffix = "-" + digest.Of(schedule)[:8] + suffix
		schedule = strings.TrimRight(schedule[:validation.LabelValueMaxLength-len(suffix)], ".-")
	}
	return schedule + suffix
}
