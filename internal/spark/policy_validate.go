package spark

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/policy"
)

var (
	// podKeys stand for a part of the pod that a resource's fields set directly, so they can neither give way nor be enforced.
	podKeys = regexp.MustCompile(`^spark\.(executorEnv\..*|kubernetes\.(driverEnv\..*|(driver|executor)\.secretKeyRef\..*|` +
		`((driver|executor)\.)?(scheduler\.name|terminationGracePeriodSeconds|securityContext\..*)))$`)
	// metadataKeys can be enforced. As defaults they would win over a resource's own template.
	metadataKeys = kubernetesKeys(`(driver|executor)\.(label|annotation)\..*|((driver|executor|master|worker)\.)?node\.selector\..*`)
)

// ValidatePolicy returns the reasons, by field, why a policy cannot be applied. A value that Stoker would ignore
// is one of them, since the administrator would take it for being in force.
func ValidatePolicy(checked *policyv1alpha1.SparkPolicy) field.ErrorList {
	found, rules := &findings{errs: policy.ValidateFields(checked)}, checked.Spec.PolicyRules
	defaults := specPath.Child("defaults")
	for _, key := range sortedKeys(rules.Defaults.SparkConf) {
		switch path := defaults.Child("sparkConf").Key(key); {
		case limitedKeys.MatchString(key):
			found.refuse(path, "would win over a resource's own template; use spec.defaults.image or spec.defaults.serviceAccount")
		case podKeys.MatchString(key), metadataKeys.MatchString(key):
			found.refuse(path, "would win over a resource's own template; use spec.defaults.driverTemplate or executorTemplate")
		}
	}
	for _, key := range sortedKeys(rules.Enforced.SparkConf) {
		if podKeys.MatchString(key) {
			found.refuse(specPath.Child("enforced", "sparkConf").Key(key), "cannot be enforced, since a pod's own fields set the same")
		}
	}

	// The rest shows in the plan of a bare application, which has the policy's templates as its own.
	app := &v1beta2.SparkApplication{ObjectMeta: metav1.ObjectMeta{Namespace: "any", Name: "any"}}
	app.Spec.MainClass, app.Spec.MainApplicationFile = new("Any"), new("local:///any.jar")
	app.Spec.Driver.Template = found.asOwnTemplate(defaults.Child("driverTemplate"), rules.Defaults.DriverTemplate, stoker.RoleDriver)
	app.Spec.Executor.Template = found.asOwnTemplate(defaults.Child("executorTemplate"), rules.Defaults.ExecutorTemplate,
		stoker.RoleExecutor)
	rules.Defaults.DriverTemplate, rules.Defaults.ExecutorTemplate, rules.Limits = nil, nil, stoker.PolicyLimits{}
	fallback := stoker.AppliedPolicy{PolicyRules: stoker.PolicyRules{Defaults: stoker.PolicyDefaults{Image: "any"}}}
	r := newApplicationResolver(app, Options{}, Run{Queued: true, Policies: policy.Set{fallback, {Name: checked.Name, PolicyRules: rules}}})
	r.warnsOfPolicies = true
	if r.loadTemplates(); len(r.errs) == 0 {
		r.resolve()
	}
	for _, warning := range r.warnings {
		r.errs = append(r.errs, &field.Error{Type: field.ErrorTypeForbidden, Field: warning.Path, Detail: warning.Message})
	}
	inPolicy := strings.NewReplacer(policy.SpecPath(checked.Name).String(), "spec",
		"spec.driver.template", "spec.defaults.driverTemplate", "spec.executor.template", "spec.defaults.executorTemplate")
	for _, err := range r.errs {
		err.Field, err.Detail = inPolicy.Replace(err.Field), inPolicy.Replace(err.Detail)
		found.add(err)
	}
	errs, _ := found.report(&checked.Spec)
	return errs
}

// asOwnTemplate checks what only a policy's template may not have, and returns it as an application would write it.
func (f *findings) asOwnTemplate(path *field.Path, template *stoker.PodTemplate, role string) *stoker.PodTemplate {
	pod, report := template.Parse()
	f.refuseBadValues(path, report.BadValues)
	for _, unknown := range report.UnknownFields {
		f.refuse(path.Child(unknown), "a pod template has no such field")
	}
	spec := &pod.Spec
	if spec.ServiceAccountName != "" || spec.DeprecatedServiceAccount != "" {
		f.refuse(path.Child("spec", "serviceAccountName"), "use spec.defaults.serviceAccount")
	}
	if containerIndex(spec.Containers, policyContainer) < 0 {
		spec.Containers = append(spec.Containers, corev1.Container{Name: policyContainer})
	}
	i := containerIndex(spec.Containers, policyContainer)
	spark, path := &spec.Containers[i], path.Child("spec", "containers").Index(i)
	if spark.Image != "" || len(spark.Command)+len(spark.Args) > 0 {
		f.refuse(path, "Spark's container takes no image, command or args here; use spec.defaults.image")
	}
	if slices.ContainsFunc([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, func(name corev1.ResourceName) bool {
		_, given := requested(spark.Resources, name)
		return given
	}) {
		f.refuse(path.Child("resources"), "Spark sets its own CPU and memory; use spec.defaults.sparkConf")
	}
	spark.Name, spark.Image, spark.Args, spark.Resources = "spark-kubernetes-"+role, "", nil, corev1.ResourceRequirements{}
	return stoker.NewPodTemplate(pod)
}
