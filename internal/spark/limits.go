package spark

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
)

// CheckSize refuses the fields of a spec that are beyond the limits on size. An application's spec is checked as it is decoded.
func CheckSize[T any](path *field.Path, spec T) field.ErrorList {
	data, err := json.Marshal(spec)
	if err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	var found findings
	found.refuseBadValues(path, stoker.Oversized(data))
	errs, _ := found.report(nil)
	return errs
}

func (f *findings) limit(path *field.Path, length, most int) {
	if length > most {
		f.add(field.TooMany(path, length, most))
	}
}

// checkLengths bounds the lists that are merged from several fields, which takes quadratic time.
func (r *resolver) checkLengths() {
	r.limit(specPath.Child("imagePullSecrets"), listLength(r.spec.ImagePullSecrets...), stoker.MaxListLength)
	for _, key := range []string{localDirKey, pullSecretsKey} {
		r.limit(r.conf.origin(key), listLength(r.spec.SparkConf[key]), stoker.MaxListLength)
	}
	for _, role := range r.roles() {
		fields, pod := role.spec, role.pod.Spec
		// Each counts the template's entries too.
		lengths := map[string]int{
			"env":            len(fields.Env) + len(fields.EnvVars) + len(fields.EnvSecretKeyRefs) + len(role.container.Env),
			"volumeMounts":   len(fields.VolumeMounts) + len(fields.Secrets) + len(fields.ConfigMaps) + len(role.container.VolumeMounts),
			"labels":         len(fields.Labels) + len(role.pod.Labels) + len(r.meta.Labels),
			"annotations":    len(fields.Annotations) + len(role.pod.Annotations),
			"nodeSelector":   len(fields.NodeSelector) + len(pod.NodeSelector) + len(r.spec.NodeSelector),
			"ports":          len(fields.Ports) + len(role.container.Ports),
			"sidecars":       len(fields.Sidecars) + len(pod.Containers),
			"initContainers": len(fields.InitContainers) + len(pod.InitContainers),
			"hostAliases":    len(fields.HostAliases) + len(pod.HostAliases),
		}
		for _, name := range sortedKeys(lengths) {
			r.limit(role.path.Child(name), lengths[name], stoker.MaxListLength)
		}
	}
}
