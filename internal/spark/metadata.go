package spark

import (
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
)

const (
	kueuePrefix  = "kueue.x-k8s.io/"
	appNameLabel = "spark-app-name"
	versionLabel = "spark-version"
)

// reservedLabels identify a pod to Spark or to Stoker.
var reservedLabels = []string{
	stoker.RoleLabel, stoker.ApplicationIDLabel, stoker.ExecutorIDLabel, "spark-exec-resourceprofile-id", "spark-exec-inactive",
	appNameLabel, versionLabel,
	stoker.AppNameLabel, stoker.SubmissionIDLabel, stoker.LaunchedLabel, stoker.CreatedLabel,
}

const applySetPrefix = "applyset.kubernetes.io/"

// InvitesPruning reports whether `kubectl apply --prune` would take an object with this label for one that it had applied.
// Argo CD, Flux and kapp leave alone an object that only inherited their labels from its owner.
func InvitesPruning(key string) bool { return strings.HasPrefix(key, applySetPrefix) }

// trackingLabels are how GitOps tools recognise their own objects.
var trackingLabels = []string{
	"app.kubernetes.io/instance", "argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/",
	applySetPrefix, "kapp.k14s.io/",
}

func isTrackingLabel(key string) bool {
	return slices.ContainsFunc(trackingLabels, func(label string) bool {
		return key == label || strings.HasSuffix(label, "/") && strings.HasPrefix(key, label)
	})
}

// isQuotaKey reports whether a key could make a pod look admitted, or make Kueue charge it twice.
func isQuotaKey(key string) bool {
	return strings.HasPrefix(key, stoker.Prefix) || strings.HasPrefix(key, kueuePrefix)
}

func isReservedLabel(key string) bool { return isQuotaKey(key) || slices.Contains(reservedLabels, key) }

// isReservedAnnotation reports whether users may not set an annotation. Kueue's topology requests are allowed.
func isReservedAnnotation(key string) bool {
	return isQuotaKey(key) && !strings.HasPrefix(key, kueuePrefix+"podset-")
}

// inheritedLabels are those of a SparkCluster's own labels that go on its pods. Adding one would restart them.
func inheritedLabels(labels map[string]string) map[string]string {
	inherited := map[string]string{}
	for key, value := range labels {
		if !isTrackingLabel(key) && !isReservedLabel(key) {
			inherited[key] = value
		}
	}
	return inherited
}

// entry is a label, an annotation or a node selector, and the field that it came from.
type entry struct {
	key, value string
	from       *field.Path
}

func entriesOf(values map[string]string, path *field.Path) []entry {
	var entries []entry
	for _, key := range sortedKeys(values) {
		entries = append(entries, entry{key, values[key], path.Key(key)})
	}
	return entries
}

func (c *conf) entries(prefix string) []entry {
	var entries []entry
	for _, key := range c.under(prefix) {
		entries = append(entries, entry{key, c.get(prefix + key), c.origin(prefix + key)})
	}
	return entries
}

// labels checks entries that must be valid as labels, and leaves out the reserved ones. Later entries win.
func (f *findings) labels(reserved func(string) bool, entries ...[]entry) map[string]string {
	labels := map[string]string{}
	for _, e := range slices.Concat(entries...) {
		if reserved != nil && reserved(e.key) {
			f.warn(e.from, "is ignored: this label is reserved")
		} else if f.check(e.from, e.key, validation.IsQualifiedName(e.key)) &&
			f.check(e.from, e.value, validation.IsValidLabelValue(e.value)) {
			labels[e.key] = e.value
		}
	}
	return merged(labels)
}

// annotations does for annotations what labels does for labels.
func (f *findings) annotations(entries ...[]entry) map[string]string {
	annotations := map[string]string{}
	size := 0
	for _, e := range slices.Concat(entries...) {
		if isReservedAnnotation(e.key) {
			f.warn(e.from, "is ignored: this annotation is reserved")
		} else if f.check(e.from, e.key, validation.IsQualifiedName(strings.ToLower(e.key))) {
			annotations[e.key] = e.value
			if size += len(e.key) + len(e.value); size > apivalidation.TotalAnnotationSizeLimitB {
				f.refuse(e.from, "an object's annotations must be at most %d bytes in all", apivalidation.TotalAnnotationSizeLimitB)
				break
			}
		}
	}
	return merged(annotations)
}

func (r *resolver) resolveMetadata(role *role) {
	labelPrefix, annotationPrefix := role.key("label."), role.key("annotation.")
	// The resource's labels override sparkConf. The role's labels override them in turn, without a warning.
	for _, label := range entriesOf(r.meta.Labels, field.NewPath("metadata", "labels")) {
		switch _, own := role.spec.Labels[label.key]; {
		case own || isReservedLabel(label.key):
		case InvitesPruning(label.key):
			r.warn(label.from, "is not put on the pods, because kubectl apply --prune would delete them")
		default:
			r.conf.put(labelPrefix+label.key, label.value, label.from)
		}
	}
	r.conf.setAll(labelPrefix, role.spec.Labels, role.path.Child("labels"))
	r.conf.setAll(annotationPrefix, role.spec.Annotations, role.path.Child("annotations"))

	template := role.path.Child("template", "metadata")
	role.pod.Labels = r.labels(isReservedLabel, entriesOf(role.pod.Labels, template.Child("labels")),
		r.podEntries(role, labelPrefix, isReservedLabel))
	role.pod.Annotations = r.annotations(entriesOf(role.pod.Annotations, template.Child("annotations")),
		r.podEntries(role, annotationPrefix, isReservedAnnotation))

	for key, value := range merged(r.identity, map[string]string{stoker.LaunchedLabel: "true"}) {
		r.setPodLabel(role, key, value)
	}
	// Spark refuses these in its configuration, and sets them on executors itself.
	role.pod.Labels[stoker.RoleLabel] = role.name
	role.pod.Labels[stoker.ApplicationIDLabel] = r.plan.ApplicationID
	role.pod.Labels[appNameLabel] = strings.ReplaceAll(r.meta.Name, ".", "-")
	if version := strings.TrimSpace(r.spec.SparkVersion); len(validation.IsValidLabelValue(version)) > 0 {
		r.warn(specPath.Child("sparkVersion"), "is ignored: it only sets the label %s, and is not a valid label value", versionLabel)
	} else if version != "" {
		role.pod.Labels[versionLabel] = version
	}
}

// podEntries reads a role's labels or annotations from the configuration, with Spark's placeholders filled in.
// It removes reserved ones from the configuration, because Spark would otherwise put them on executors.
func (r *resolver) podEntries(role *role, prefix string, reserved func(string) bool) []entry {
	executorID := ""
	if role == r.executor {
		// Spark replaces this value with each pod's own.
		executorID = "1"
	}
	placeholders := strings.NewReplacer("{{APP_ID}}", r.plan.ApplicationID, "{{EXECUTOR_ID}}", executorID)
	entries := r.conf.entries(prefix)
	for i, e := range entries {
		entries[i].value = placeholders.Replace(e.value)
		if reserved(e.key) {
			r.conf.remove(prefix + e.key)
		}
	}
	return entries
}

// setPodLabel sets a label that must win over the user's.
func (r *resolver) setPodLabel(role *role, key, value string) {
	r.conf.set(role.key("label.")+key, value, nil)
	role.pod.Labels = merged(role.pod.Labels, map[string]string{key: value})
}

func (r *resolver) setPodAnnotation(role *role, key, value string) {
	r.conf.set(role.key("annotation.")+key, value, nil)
	role.pod.Annotations = merged(role.pod.Annotations, map[string]string{key: value})
}
