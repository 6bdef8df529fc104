package spark

import (
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// Resolve plans an attempt. It returns either a plan or the reasons, by field, why the application cannot run.
func Resolve(app *v1beta2.SparkApplication, opts Options, run Run) (*Plan, field.ErrorList) {
	r := newApplicationResolver(app, opts, run)
	r.checkApplication(app)
	r.checkDeadline(app.Spec.ActiveDeadlineSeconds)
	if app.Spec.Dispatched() && run.Policies.KeepsDriver(app.Spec.SuspendPolicy) {
		r.warn(specPath.Child("suspendPolicy"), "is ignored: Kueue sends no edit to a worker cluster, so a suspension stops the driver too")
	}
	r.loadTemplates()
	r.checkLengths()
	if len(r.errs) == 0 {
		// After an error, the later steps would only add misleading ones.
		r.resolve()
	}
	errs, warnings := r.report(&app.Spec)
	if len(errs) > 0 {
		return nil, errs
	}
	r.plan.Warnings = warnings
	return r.plan, nil
}

func newApplicationResolver(app *v1beta2.SparkApplication, opts Options, run Run) *resolver {
	b := newBuilder(&app.ObjectMeta, v1beta2.SparkApplicationKind, stoker.AppNameLabel, run)
	driver, executor := applicationFields(stoker.RoleDriver), applicationFields(stoker.RoleExecutor)
	return newResolver(b, applicationJob(app), driver, executor, opts, run.Number)
}

func applicationFields(role string) roleFields {
	path := specPath.Child(role)
	return roleFields{
		path:           path,
		imagePath:      path.Child("image"),
		cpuRequestPath: path.Child("coreRequest"),
		hints: hints{
			cpuRequest:      path.Child("coreRequest").String(),
			cpuRequestShort: "coreRequest",
			serviceAccount:  path.Child("serviceAccount").String(),
			uiService:       "spec.sparkUIOptions",
		},
	}
}

func applicationJob(app *v1beta2.SparkApplication) *jobSpec {
	spec := app.Spec.DeepCopy()
	return &jobSpec{
		DefaultInstances:          1,
		SparkVersion:              spec.SparkVersion,
		Image:                     spec.Image,
		MainClass:                 spec.MainClass,
		MainApplicationFile:       spec.MainApplicationFile,
		SparkConf:                 spec.SparkConf,
		HadoopConf:                spec.HadoopConf,
		DynamicAllocation:         spec.DynamicAllocation,
		Driver:                    spec.Driver,
		Executor:                  spec.Executor,
		Arguments:                 spec.Arguments,
		BatchScheduler:            spec.BatchScheduler,
		BatchSchedulerOptions:     spec.BatchSchedulerOptions,
		Deps:                      spec.Deps,
		DriverIngressOptions:      spec.DriverIngressOptions,
		DriverPodDisruptionBudget: spec.DriverPodDisruptionBudget,
		HadoopConfigMap:           spec.HadoopConfigMap,
		ImagePullPolicy:           spec.ImagePullPolicy,
		ImagePullSecrets:          spec.ImagePullSecrets,
		MemoryOverheadFactor:      spec.MemoryOverheadFactor,
		Monitoring:                spec.Monitoring,
		NodeSelector:              spec.NodeSelector,
		ProxyUser:                 spec.ProxyUser,
		PythonVersion:             spec.PythonVersion,
		SparkConfigMap:            spec.SparkConfigMap,
		SparkUIOptions:            spec.SparkUIOptions,
		Type:                      spec.Type,
		Volumes:                   spec.Volumes,
	}
}

func (f *findings) checkApplication(app *v1beta2.SparkApplication) {
	spec := &app.Spec
	f.refuseBadValues(specPath, spec.BadValues)
	if limit := validation.LabelValueMaxLength; len(app.Name) > limit {
		f.refuse(namePath, "must be at most %d characters, because it is a label value on the application's pods", limit)
	} else {
		f.check(namePath, app.Name, validation.IsDNS1123Subdomain(app.Name))
	}
	if spec.Mode != "" && spec.Mode != v1beta2.DeployModeCluster {
		f.invalid(specPath.Child("mode"), string(spec.Mode), "the driver always has a pod of its own; use cluster")
	}
	if spec.FailureRetries != nil {
		f.warn(specPath.Child("failureRetries"), "has no effect; use spec.restartPolicy.onFailureRetries")
	}
	if spec.RetryInterval != nil {
		f.warn(specPath.Child("retryInterval"), "has no effect; use spec.restartPolicy.onFailureRetryInterval")
	}
}
