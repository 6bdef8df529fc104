package spark

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// jobSpec describes a driver and its executors. Each kind that has a driver translates its own spec into one.
// The resolver may change it, so it must share no memory with the resource.
type jobSpec struct {
	SparkVersion        string
	Image               *string
	MainClass           *string
	MainApplicationFile *string
	SparkConf           map[string]string
	HadoopConf          map[string]string
	DynamicAllocation   *v1beta2.DynamicAllocation
	Driver              v1beta2.DriverSpec
	Executor            v1beta2.ExecutorSpec
	// DefaultInstances is the number of executors of a job without dynamic allocation that names none.
	DefaultInstances int
	// OwnEnvironment says that the driver is set up as a Spark that is started by hand: it keeps the conf directory and the
	// variables of its image and its template, and conf values may refer to those variables.
	OwnEnvironment bool

	// Only a SparkApplication sets the rest.
	Arguments                 []string
	BatchScheduler            *string
	BatchSchedulerOptions     *v1beta2.BatchSchedulerConfiguration
	Deps                      v1beta2.Dependencies
	DriverIngressOptions      []v1beta2.DriverIngressConfiguration
	DriverPodDisruptionBudget *bool
	HadoopConfigMap           *string
	ImagePullPolicy           *string
	ImagePullSecrets          []string
	MemoryOverheadFactor      *string
	Monitoring                *v1beta2.MonitoringSpec
	NodeSelector              map[string]string
	ProxyUser                 *string
	PythonVersion             *string
	SparkConfigMap            *string
	SparkUIOptions            *v1beta2.SparkUIConfiguration
	Type                      v1beta2.SparkApplicationType
	Volumes                   []corev1.Volume
}

// resolver turns a jobSpec into a Plan.
type resolver struct {
	*builder
	spec *jobSpec
	opts Options

	driver, executor *role
	// mountedVolumes are the entries of spec.volumes that some pod uses.
	mountedVolumes map[string]bool
	plan           *Plan
}

// newResolver starts the plan of one attempt. The roleFields say where the resource's kind keeps each role's settings.
func newResolver(b *builder, spec *jobSpec, driver, executor roleFields, opts Options, attempt int32) *resolver {
	submissionID := SubmissionID(b.meta.UID, attempt)
	b.identity[stoker.SubmissionIDLabel] = submissionID
	return &resolver{
		builder:        b,
		spec:           spec,
		opts:           opts,
		driver:         newRole(stoker.RoleDriver, driver, &spec.Driver.SparkPodSpec),
		executor:       newRole(stoker.RoleExecutor, executor, &spec.Executor.SparkPodSpec),
		mountedVolumes: map[string]bool{},
		plan:           &Plan{SubmissionID: submissionID, ApplicationID: applicationID(submissionID)},
	}
}

func (r *resolver) resolve() {
	r.loadConf()
	program := r.resolveProgram()
	r.resolveDependencies(program)
	r.resolveAllocation()
	r.keepExecutorsInView()
	r.resolveImages()
	r.resolveServiceAccounts()
	r.resolveResources(program.language)
	r.resolveJavaOptions()
	for _, role := range r.roles() {
		r.resolveMetadata(role)
		r.resolveScheduling(role)
		r.applyPrivilegeKeys(role)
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
	r.passVariablesInConf()
	r.finishDriver()
	r.finishExecutor()
	r.checkPlannedAmounts()
	r.addDefaultsContainer()
	r.checkPolicyLimits()
	r.plan.Properties, r.plan.Sources = r.conf.values, r.listSources
	r.checkConfSize()
}

func (r *resolver) roles() []*role { return []*role{r.driver, r.executor} }

// attemptName names an object that belongs to this attempt alone.
func (r *resolver) attemptName(suffix string) string {
	suffix = fmt.Sprintf("-%s-%s", r.plan.SubmissionID[:8], suffix)
	return truncateLabel(dnsLabel(r.meta.Name), validation.DNS1035LabelMaxLength-len(suffix)) + suffix
}
