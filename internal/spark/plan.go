package spark

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// Run identifies the attempt to plan.
type Run struct {
	// Number is status.run.
	Number int32
	// Queued says that the attempt runs under a Workload.
	Queued bool
}

// Plan is one attempt at an application, with every default and precedence settled.
type Plan struct {
	SubmissionID  string
	ApplicationID string
	Warnings      []Warning

	// Driver is the complete driver pod. Its Spark container comes first.
	Driver *corev1.Pod
	// Executor is the pod that the driver will create, as far as scheduling and quota can tell. Its Spark container comes first.
	Executor corev1.PodTemplateSpec
	Allocation

	// Properties is the driver's configuration. It may hold secrets, so do not log it.
	Properties map[string]string

	// executorTemplate is Executor without what Spark itself appends.
	executorTemplate corev1.PodTemplateSpec
	confMeta         metav1.ObjectMeta
	before, after    []client.Object
	// newClaims name the claims that Stoker or the driver creates.
	newClaims []string
	ui        v1beta2.DriverInfo
}

var specPath = field.NewPath("spec")

// resolver carries one call of Resolve from step to step.
type resolver struct {
	*findings
	app  *v1beta2.SparkApplication
	spec *v1beta2.SparkApplicationSpec
	opts Options
	run  Run

	conf             *conf
	driver, executor *role
	// owner and identity go on every object.
	owner    metav1.OwnerReference
	identity map[string]string
	// mountedVolumes are the entries of spec.volumes that some pod uses.
	mountedVolumes map[string]bool
	plan           *Plan
}

// Resolve plans an attempt. It returns either a plan or the reasons, by field, why the application cannot run.
func Resolve(app *v1beta2.SparkApplication, opts Options, run Run) (*Plan, field.ErrorList) {
	r := newResolver(app, opts, run)
	r.checkApplication()
	r.loadTemplates()
	r.checkLengths()
	if len(r.errs) == 0 {
		// With a value missing, the later steps would only add misleading complaints.
		r.resolve()
	}
	errs, warnings := r.report(&app.Spec)
	if len(errs) > 0 {
		return nil, errs
	}
	r.plan.Warnings = warnings
	return r.plan, nil
}

func newResolver(app *v1beta2.SparkApplication, opts Options, run Run) *resolver {
	app = app.DeepCopy()
	submissionID := SubmissionID(app.UID, run.Number)
	found := &findings{}
	return &resolver{
		findings: found,
		app:      app,
		spec:     &app.Spec,
		opts:     opts,
		run:      run,
		conf:     newConf(found),
		driver:   newRole(stoker.RoleDriver, &app.Spec.Driver.SparkPodSpec),
		executor: newRole(stoker.RoleExecutor, &app.Spec.Executor.SparkPodSpec),
		owner:    *metav1.NewControllerRef(app, v1beta2.SparkApplicationKind),
		identity: map[string]string{
			stoker.AppNameLabel:      app.Name,
			stoker.SubmissionIDLabel: submissionID,
			stoker.OwnerKindLabel:    v1beta2.SparkApplicationKind.Kind,
			stoker.OwnerNameLabel:    app.Name,
			stoker.OwnerUIDLabel:     string(app.UID),
		},
		mountedVolumes: map[string]bool{},
		plan:           &Plan{SubmissionID: submissionID, ApplicationID: applicationID(submissionID)},
	}
}

func (r *resolver) resolve() {
	r.loadConf()
	program := r.resolveProgram()
	r.resolveDependencies(program)
	r.resolveAllocation()
	r.resolveImages()
	r.resolveServiceAccounts()
	r.resolveResources(program.language)
	r.resolveJavaOptions()
	for _, role := range r.roles() {
		r.resolveMetadata(role)
		r.resolveScheduling(role)
		r.applyPodFields(role)
	}
	r.resolveMonitoring()
	r.resolveExposure(r.resolveNetwork().ui)
	r.prepareDriver(program)
	r.prepareExecutor()
	for _, role := range r.roles() {
		r.resolveVolumes(role)
		r.resolveEnv(role)
		r.ensurePasswdEntry(role)
	}
	r.reportUnusedVolumes()
	r.resolveBatchScheduler()
	r.finishDriver()
	r.finishExecutor()
	r.checkPlannedAmounts()
	r.plan.Properties = r.conf.values
	r.checkConfSize()
}

func (r *resolver) roles() []*role { return []*role{r.driver, r.executor} }

func (r *resolver) checkApplication() {
	r.refuseBadValues(specPath, r.spec.BadValues)
	name := field.NewPath("metadata", "name")
	if len(r.app.Name) > validation.LabelValueMaxLength {
		r.refuse(name, "must be at most %d characters, because it is a label value on the application's pods", validation.LabelValueMaxLength)
	} else {
		r.check(name, r.app.Name, validation.IsDNS1123Subdomain(r.app.Name))
	}
	if mode := r.spec.Mode; mode != "" && mode != v1beta2.DeployModeCluster {
		r.invalid(specPath.Child("mode"), string(mode), "the driver always has a pod of its own; use cluster")
	}
	r.checkVolumeNames(volumesPath, r.spec.Volumes)
	if r.spec.FailureRetries != nil {
		r.warn(specPath.Child("failureRetries"), "has no effect; use spec.restartPolicy.onFailureRetries")
	}
	if r.spec.RetryInterval != nil {
		r.warn(specPath.Child("retryInterval"), "has no effect; use spec.restartPolicy.onFailureRetryInterval")
	}
}

// childMeta is the metadata of any object but a pod. Stoker's labels win over the given ones.
func (r *resolver) childMeta(name string, labels, annotations map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            name,
		Namespace:       r.app.Namespace,
		Labels:          merged(labels, r.identity, map[string]string{stoker.CreatedLabel: "true"}),
		Annotations:     merged(annotations),
		OwnerReferences: []metav1.OwnerReference{r.owner},
	}
}

// attemptName names an object that belongs to this attempt alone.
func (r *resolver) attemptName(suffix string) string {
	suffix = fmt.Sprintf("-%s-%s", r.plan.SubmissionID[:8], suffix)
	return cutLabel(dnsLabel(r.app.Name), validation.DNS1035LabelMaxLength-len(suffix)) + suffix
}

// text reads an optional string. Clients send "" for unset, and people leave spaces around values.
func text(value *string) string {
	if value == nil {
		return ""
	}
	return strings.TrimSpace(*value)
}
