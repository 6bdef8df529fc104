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
	"github.com/stoker-operator/stoker/internal/controller/lifecycle"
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
func (a *adapter) trackAirflowTask() {
	task := &a.status.AirflowTask
	if *task == "" && a.app.Spec.Driver.Labels[airflowOperatorLabel] == "True" {
		*task = v1beta2.AirflowWaiting
	}
	switch state := a.appState(); {
	case *task == "" || *task == v1beta2.AirflowEnded:
	case state.Terminal():
		*task = v1beta2.AirflowEnded
	case state != v1beta2.StateNew && state != v1beta2.StateSubmitted:
		*task = v1beta2.AirflowFollowing
	}
}

// observeAirflow reports Abandoned for an application that would start a driver which no Airflow task follows.
func (a *adapter) observeAirflow(ctx context.Context, s *lifecycle.Snapshot) error {
	headsForDriver := s.State != lifecycle.Active && s.State != lifecycle.Ended && s.State != lifecycle.Finished
	switch task := a.status.AirflowTask; {
	case task == v1beta2.AirflowFollowing && headsForDriver:
		a.abandon(s, a.whyStopped()+" "+leftToAirflow)
	// To search costs a look at all the namespace's applications, and one that waits for quota does no harm yet.
	case task == v1beta2.AirflowWaiting && (a.Report.Kueue == nil || a.Report.Kueue.State != stoker.WorkloadPending):
		later, err := a.laterAirflowTry(ctx)
		if err != nil || later == "" {
			return err
		}
		a.abandon(s, fmt.Sprintf("Airflow has stopped waiting for this application, and a later try of its task has made %s. "+
			"If the wait was too long, raise the task's startup_timeout_seconds.", later))
	}
	return nil
}

func (a *adapter) whyStopped() string {
	if !a.attemptEnded() {
		return fmt.Sprintf("The application was %s without a driver.", a.status.Phase)
	}
	last := a.lastAttempt()
	if last.Outcome == v1beta2.OutcomeSuperseded {
		return "The spec was edited or a rerun was asked for."
	}
	return fmt.Sprintf("The driver was stopped (%s): %s.", last.Outcome, strings.TrimSuffix(last.Message, "."))
}

func (a *adapter) abandon(s *lifecycle.Snapshot, message string) {
	if driver := a.driver(); driver != nil && a.mayStillSucceed() && !a.Pods.FreedQuota(driver) {
		return // The driver may yet turn out to have succeeded before it was told to stop.
	}
	end := ending{outcome: v1beta2.OutcomeAbandoned, message: message}
	if last := a.lastAttempt(); a.attemptEnded() {
		end.at = last.EndTime
		if !last.Outcome.Interrupted() {
			end.outcome, end.message, end.exitCode = last.Outcome, last.Message, last.ExitCode
		}
	}
	s.Add(end.as(lifecycle.Abandoned))
}

// laterAirflowTry names an application that a later try of the same task has made, or returns "". Airflow makes one
// if it finds no driver pod to reattach to: after its start-up timeout, or after the loss of its worker.
func (a *adapter) laterAirflowTry(ctx context.Context) (string, error) {
	var apps v1beta2.SparkApplicationList
	if err := a.Client.List(ctx, &apps, client.InNamespace(a.app.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("listing applications: %w", err)
	}
	for i := range apps.Items {
		if other := &apps.Items[i]; isLaterAirflowTry(other, a.app) {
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
