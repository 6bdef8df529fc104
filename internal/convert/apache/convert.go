// Package apache turns a SparkApplication of the Apache Spark Kubernetes Operator into one of Stoker's.
package apache

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/convert"
	"github.com/stoker-operator/stoker/internal/spark"
)

const pythonRunner = "org.apache.spark.deploy.PythonRunner"

var specPath = field.NewPath("spec")

// IsApplication reports whether a kind is Apache's SparkApplication. Its older versions are subsets of v1.
func IsApplication(kind schema.GroupVersionKind) bool {
	return kind.Group == apachev1.GroupVersion.Group && kind.Kind == "SparkApplication" &&
		slices.Contains([]string{"v1", "v1beta1", "v1alpha1"}, kind.Version)
}

// Conversion is a job, and what ties it to the manifest that it came from.
type Conversion struct {
	*convert.Job
	// UnknownFields are the paths that Apache's API does not have.
	UnknownFields []string
	// origins maps a path in the application to the one that it came from, where they differ.
	origins map[string]string
}

// Origin returns the path in Apache's manifest that a path in the application came from.
func (c *Conversion) Origin(path string) string {
	for ours, theirs := range c.origins {
		if rest, found := strings.CutPrefix(path, ours); found {
			return theirs + rest
		}
	}
	return path
}

type converter struct {
	*Conversion
	spec spec
	conf map[string]string
	errs field.ErrorList
}

// Convert takes a manifest as JSON. It leaves the checks that every application gets to the operator.
func Convert(manifest []byte) (*Conversion, field.ErrorList) {
	var parts struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ObjectMeta `json:"metadata"`
		Spec            stoker.Object     `json:"spec"`
		Status          json.RawMessage   `json:"status"`
	}
	c := &converter{Conversion: &Conversion{origins: map[string]string{
		"spec.driver.template":   "spec.driverSpec.podTemplateSpec",
		"spec.executor.template": "spec.executorSpec.podTemplateSpec",
		"spec.arguments":         "spec.driverArgs",
		"spec.sparkVersion":      "spec.runtimeVersions.sparkVersion",
	}}}
	c.addReport(nil, stoker.DecodeLeniently(manifest, &parts))
	c.addReport(specPath, parts.Spec.Decode(&c.spec))
	if len(c.errs) > 0 {
		return nil, c.errs
	}
	c.startJob(parts.Metadata)
	c.convertConf()
	c.convertProgram()
	c.convertTolerations()
	c.convertConfigMaps()
	c.convertExposure()
	c.Configure(c.conf, withoutPrivilegeEscalation(c.spec.DriverSpec.Template), c.spec.ExecutorSpec.Template)
	if len(c.errs) > 0 {
		return nil, c.errs
	}
	return c.Conversion, nil
}

func (c *converter) addReport(root *field.Path, report stoker.DecodeReport) {
	for _, bad := range report.BadValues {
		path := root
		if bad.Field != "" {
			path = root.Child(bad.Field)
		}
		c.errs = append(c.errs, field.TypeInvalid(path, field.OmitValueType{}, bad.Problem))
	}
	for _, unknown := range report.UnknownFields {
		c.UnknownFields = append(c.UnknownFields, root.Child(unknown).String())
	}
}

func (c *converter) warn(path *field.Path, format string, args ...any) {
	c.Warn(path.String(), format, args...)
}

// startJob keeps the metadata that users write. The rest, such as Apache's finalizer, belongs to the stored object.
func (c *converter) startJob(meta metav1.ObjectMeta) {
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	c.Job = convert.NewJob(metav1.ObjectMeta{
		Name: meta.Name, GenerateName: meta.GenerateName, Namespace: meta.Namespace,
		Labels: meta.Labels, Annotations: meta.Annotations, OwnerReferences: meta.OwnerReferences,
	})
	c.Application.Spec.SparkVersion, c.Application.Spec.Suspend = c.spec.RuntimeVersions.SparkVersion, c.spec.Suspend
	if mode := c.spec.DeploymentMode; mode != "" && mode != "ClusterMode" {
		c.errs = append(c.errs, field.NotSupported(specPath.Child("deploymentMode"), mode, []string{"ClusterMode"}))
	}
}

func (c *converter) convertConf() {
	// Apache's operator turns these on. Leaving out the first two would make the job less safe than it was.
	c.conf = map[string]string{
		"spark.authenticate":                                      "true",
		"spark.io.encryption.enabled":                             "true",
		convert.KubernetesPrefix + "driver.annotateExitException": "true",
		convert.KubernetesPrefix + "executor.useDriverPodIP":      "true",
	}
	maps.Copy(c.conf, c.spec.SparkConf)
	path := specPath.Child("sparkConf")
	if namespace, set := c.conf[convert.NamespaceKey]; set && namespace != c.Application.Namespace {
		c.warn(path.Key(convert.NamespaceKey), "is ignored, as by Apache's operator: pods run in the application's namespace")
	}
	delete(c.conf, convert.NamespaceKey)
	if key := "spark.master.url.prefix"; c.conf[key] != "" && c.conf[key] != "k8s://" {
		c.errs = append(c.errs, field.Forbidden(path.Key(key), "the job runs on Kubernetes, and under no other cluster manager"))
	}
	if strings.HasPrefix(c.conf[convert.MasterKey], "spark://") {
		c.errs = append(c.errs, field.Forbidden(path.Key(convert.MasterKey),
			"an application has executors of its own, and cannot use a standalone cluster's; remove this key"))
	}
	for role, spec := range map[string]roleSpec{stoker.RoleDriver: c.spec.DriverSpec, stoker.RoleExecutor: c.spec.ExecutorSpec} {
		if spec.Template != nil {
			delete(c.conf, convert.TemplateFileKey(role))
		}
	}
}

// convertProgram takes the main file from the first of the three lists that is set. The other entries are dependencies.
func (c *converter) convertProgram() {
	spec := &c.Application.Spec
	var chosen *field.Path
	for _, list := range []struct{ name, value, key string }{
		{"jars", c.spec.Jars, convert.JarsKey},
		{"pyFiles", c.spec.PyFiles, convert.PyFilesKey},
		{"sparkRFiles", c.spec.SparkRFiles, "spark.files"},
	} {
		switch files, path := slices.Collect(spark.SplitList(list.value)), specPath.Child(list.name); {
		case len(files) == 0:
		case chosen != nil:
			c.warn(path, "is ignored, as by Apache's operator, because %s is set; use %s in spec.sparkConf", chosen, list.key)
		default:
			chosen, spec.MainApplicationFile = path, &files[0]
			c.origins["spec.mainApplicationFile"] = path.String()
			if rest := strings.Join(files[1:], ","); rest != "" && c.conf[list.key] != "" {
				c.warn(path, "gives only the main file, because %s is set in spec.sparkConf", list.key)
			} else if rest != "" {
				c.conf[list.key] = rest
			}
		}
	}
	if chosen == nil {
		spec.MainApplicationFile = new(spark.NoMainFile)
	}
	// Stoker chooses the runner by the file's extension.
	if class := c.spec.MainClass; class != "" && (class != pythonRunner || !strings.HasSuffix(*spec.MainApplicationFile, ".py")) {
		spec.MainClass = &class
	}
	if c.spec.Files != "" {
		c.warn(specPath.Child("files"), "is ignored, as by Apache's operator; use spark.files in spec.sparkConf")
	}
	if c.spec.ProxyUser != "" {
		spec.ProxyUser = &c.spec.ProxyUser
	}
	spec.Arguments = c.spec.DriverArgs
}

// withoutPrivilegeEscalation gives the driver's containers the default that they have under Apache's operator.
func withoutPrivilegeEscalation(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	if template == nil {
		template = &corev1.PodTemplateSpec{}
	}
	if len(template.Spec.Containers) == 0 {
		template.Spec.Containers = []corev1.Container{{Name: spark.DriverContainer}}
	}
	for _, containers := range [][]corev1.Container{template.Spec.Containers, template.Spec.InitContainers} {
		for i := range containers {
			if containers[i].SecurityContext == nil {
				containers[i].SecurityContext = &corev1.SecurityContext{}
			}
			// The API server refuses the setting for a privileged container.
			if context := containers[i].SecurityContext; context.AllowPrivilegeEscalation == nil && !ptr.Deref(context.Privileged, false) {
				context.AllowPrivilegeEscalation = new(false)
			}
		}
	}
	return template
}
