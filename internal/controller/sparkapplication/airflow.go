package sparkapplication

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// The labels that Airflow's SparkKubernetesOperator adds to spec.driver.labels.
const (
	airflowOperatorLabel = "spark_kubernetes_operator"
	airflowTryLabel      = "try_number"
)

// airflowTaskLabels are equal on the applications of all tries of one task.
var airflowTaskLabels = []string{airflowOperatorLabel, "dag_id", "task_id", "run_id", "map_index"}

const leftToAirflow = "Airflow's SparkKubernetesOperator follows only one driver, and its task's retry makes another application. " +
	"So that the job does not run twice, this one does not run again: use the task's retries."

// trackAirflowTask works out what Airflow's operator makes of the state. It waits only while there is none, or SUBMITTED.
// After any other it never reads the state again, and its task ends with the driver pod, or at once if there is none.
func (t *turn) trackAirflowTask() {
	task := &t.status.AirflowTask
	if *task == "" && t.app.Spec.Driver.Labels[airflowOperatorLabel] == "True" {
		*task = v1beta2.AirflowWaiting
	}
	switch state := t.state(); {
	case *task == "" || *task == v1beta2.AirflowEnded:
	case state.Terminal():
		*task = v1beta2.AirflowEnded
	case state != v1beta2.StateNew && state != v1beta2.StateSubmitted:
		*task = v1beta2.AirflowFollowing
	}
}

// endIfAbandoned keeps an application from starting a driver that no Airflow task would follow. It reports whether it has taken over.
func (t *turn) endIfAbandoned(ctx context.Context) (bool, error) {
	switch {
	case t.status.AirflowTask == v1beta2.AirflowFollowing && t.headsForDriver():
		return true, t.abandon(ctx, t.whyStopped()+" "+leftToAirflow)
	// To search costs a reconcile over the namespace's applications, and one that waits for quota does no harm yet.
	case t.status.AirflowTask == v1beta2.AirflowWaiting && (t.Report.Kueue == nil || t.Report.Kueue.State != stoker.WorkloadPending):
		later, err := t.laterAirflowTry(ctx)
		if err != nil || later == "" {
			return false, err
		}
		return true, t.abandon(ctx, fmt.Sprintf(
			"Airflow has stopped waiting for this application, and a later try of its task has made %s. "+
				"If the wait was too long, raise the task's startup_timeout_seconds.", later))
	default:
		return false, nil
	}
}

// headsForDriver reports whether the state leads to a new driver without the restart policy having a say.
func (t *turn) headsForDriver() bool {
	switch state := t.state(); state {
	case v1beta2.StateSucceeding, v1beta2.StateFailing, v1beta2.StateSubmissionFailed:
		return !t.attemptEnded()
	default:
		return !t.attemptLive() && !state.Terminal()
	}
}

func (t *turn) whyStopped() string {
	if !t.attemptEnded() {
		return fmt.Sprintf("The application was %s without a driver.", t.status.Phase)
	}
	last := t.lastAttempt()
	if last.Outcome == v1beta2.OutcomeSuperseded {
		return "The spec was edited or a rerun was asked for."
	}
	return fmt.Sprintf("The driver was stopped (%s): %s.", last.Outcome, strings.TrimSuffix(last.Message, "."))
}

// abandon ends the application for good.
func (t *turn) abandon(ctx context.Context, message string) error {
	// The driver may yet turn out to have succeeded before it was told to stop.
	if driver := t.driver(); driver != nil && t.mayStillSucceed() && !t.Pods.FreedQuota(driver) {
		return t.Pods.Delete(ctx, t.Pods.All()...)
	}
	end := ending{outcome: v1beta2.OutcomeAbandoned, message: message}
	if last := t.lastAttempt(); t.attemptEnded() {
		end.at = last.EndTime
		if !last.Outcome.Interrupted() {
			end.outcome, end.message, end.exitCode = last.Outcome, last.Message, last.ExitCode
		}
	}
	ended, err := t.endUnlaunched(ctx, end)
	if ended {
		t.Report.Drop(stoker.ConditionSuspended)
	}
	return err
}

// laterAirflowTry names an application that a later try of the same task has made, or returns "". Airflow makes one
// if it finds no driver pod to reattach to: after its start-up timeout, or after the loss of its worker.
func (t *turn) laterAirflowTry(ctx context.Context) (string, error) {
	var apps v1beta2.SparkApplicationList
	if err := t.Client.List(ctx, &apps, client.InNamespace(t.app.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("listing applications: %w", err)
	}
	for i := range apps.Items {
		if other := &apps.Items[i]; isLaterAirflowTry(other, t.app) {
			return other.Name, nil
		}
	}
	return "", nil
}

func isLaterAirflowTry(other, app *v1beta2.SparkApplication) bool {
	theirs, ours := other.Spec.Driver.Labels, app.Spec.Driver.Labels
	// A DAG run that is deleted and made again counts its tries from the start, so the age matters as well as the number.
	if other.CreationTimestamp.Before(&app.CreationTimestamp) ||
		slices.ContainsFunc(airflowTaskLabels, func(key string) bool { return theirs[key] != ours[key] }) {
		return false
	}
	theirTry, theirErr := strconv.Atoi(theirs[airflowTryLabel])
	ourTry, ourErr := strconv.Atoi(ours[airflowTryLabel])
	return theirErr == nil && ourErr == nil && theirTry > ourTry
}
