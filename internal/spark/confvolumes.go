package spark

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
)

// Placeholders in a claim's name.
const (
	onDemandClaim   = "OnDemand"
	executorIDClaim = "SPARK_EXECUTOR_ID"
)

var confVolumeSettings = map[string][]string{
	"emptyDir":              {"options.medium", "options.sizeLimit"},
	"hostPath":              {"options.path", "options.type"},
	"nfs":                   {"options.path", "options.server", "options.readOnly"},
	"persistentVolumeClaim": {"options.claimName", "options.storageClass", "options.sizeLimit", "options.readOnly"},
}

// confVolume is a volume described by the keys spark.kubernetes.<role>.volumes.<kind>.<name>.*.
type confVolume struct {
	*conf
	kind, name, prefix string
	settings           []string
}

// moveLocalDirToConf hands a scratch volume to Spark if it is a claim that Spark must name, or if sparkConf
// describes it too. Any other goes into the pod as written, which loses none of its fields.
func (r *resolver) moveLocalDirToConf(role *role, mount corev1.VolumeMount, from *field.Path) bool {
	at := volumeIndex(r.spec.Volumes, mount.Name)
	if at < 0 || !strings.HasPrefix(mount.Name, localDirPrefix) {
		return false
	}
	kind, options := confVolumeOptions(r.spec.Volumes[at].VolumeSource)
	prefix := role.key("volumes.") + kind + "." + mount.Name + "."
	claim := options["claimName"]
	if kind == "" ||
		len(r.conf.under(prefix)) == 0 && !strings.Contains(claim, onDemandClaim) && !strings.Contains(claim, executorIDClaim) {
		return false
	}
	for _, option := range sortedKeys(options) {
		r.conf.setIfGiven(prefix+"options."+option, options[option], volumesPath.Index(at))
	}
	r.conf.set(prefix+"mount.path", mount.MountPath, from.Child("mountPath"))
	r.conf.setIfGiven(prefix+"mount.subPath", mount.SubPath, from.Child("subPath"))
	r.conf.setIfGiven(prefix+"mount.subPathExpr", mount.SubPathExpr, from.Child("subPathExpr"))
	if mount.ReadOnly {
		r.conf.set(prefix+"mount.readOnly", "true", from.Child("readOnly"))
	}
	r.mountedVolumes[mount.Name] = true
	return true
}

func confVolumeOptions(source corev1.VolumeSource) (kind string, options map[string]string) {
	switch {
	case source.PersistentVolumeClaim != nil:
		return "persistentVolumeClaim", map[string]string{"claimName": source.PersistentVolumeClaim.ClaimName}
	case source.NFS != nil:
		return "nfs", map[string]string{"path": source.NFS.Path, "server": source.NFS.Server}
	case source.HostPath != nil:
		return "hostPath", map[string]string{"path": source.HostPath.Path, "type": text((*string)(source.HostPath.Type))}
	case source.EmptyDir != nil:
		options = map[string]string{"medium": string(source.EmptyDir.Medium)}
		if limit := source.EmptyDir.SizeLimit; limit != nil {
			options["sizeLimit"] = limit.String()
		}
		return "emptyDir", options
	}
	return "", nil
}

func (r *resolver) mountConfVolumes(role *role) {
	for i, volume := range r.conf.volumes(role.key("volumes.")) {
		mount := corev1.VolumeMount{
			Name:        volume.name,
			MountPath:   volume.required("mount.path"),
			ReadOnly:    volume.boolean(volume.prefix + "mount.readOnly"),
			SubPath:     volume.setting("mount.subPath"),
			SubPathExpr: volume.setting("mount.subPathExpr"),
		}
		if mount.SubPath != "" && mount.SubPathExpr != "" {
			r.refuse(volume.originOf("mount.subPathExpr"), "cannot be combined with mount.subPath")
		}
		var source corev1.VolumeSource
		switch volume.kind {
		case "emptyDir":
			medium := choice(r.conf, volume.prefix+"options.medium", corev1.StorageMediumMemory, corev1.StorageMediumHugePages)
			source.EmptyDir = &corev1.EmptyDirVolumeSource{Medium: medium, SizeLimit: volume.sizeLimit()}
		case "hostPath":
			source.HostPath = &corev1.HostPathVolumeSource{Path: volume.required("options.path"),
				Type: new(corev1.HostPathType(volume.setting("options.type")))}
		case "nfs":
			source.NFS = &corev1.NFSVolumeSource{Path: volume.required("options.path"), Server: volume.required("options.server")}
		default:
			source.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: r.resolveClaim(role, volume, i),
				ReadOnly: mount.ReadOnly}
		}
		if mount.MountPath != "" {
			r.attach(role, volume.originOf("mount.path"), source, mount)
			role.volumesFromConf[volume.name] = mount.MountPath
		}
	}
}

func (c *conf) volumes(prefix string) []confVolume {
	var volumes []confVolume
	for _, e := range c.entries(prefix) {
		kind, rest, _ := strings.Cut(e.key, ".")
		name, setting, _ := strings.Cut(rest, ".")
		options, known := confVolumeSettings[kind]
		if !known {
			c.refuse(e.from, "Spark knows only the volume types %s; use spec.volumes for any other",
				strings.Join(sortedKeys(confVolumeSettings), ", "))
			continue
		}
		if !c.check(e.from, name, validation.IsDNS1123Label(name)) {
			continue
		}
		metadata := kind == "persistentVolumeClaim" && (strings.HasPrefix(setting, "label.") || strings.HasPrefix(setting, "annotation."))
		if !metadata && !slices.Contains(options, setting) &&
			!slices.Contains([]string{"mount.path", "mount.readOnly", "mount.subPath", "mount.subPathExpr"}, setting) {
			c.warn(e.from, "is ignored: Spark has no such setting for a volume of type %s", kind)
		}
		// The keys are sorted, so those of one volume are together.
		if last := len(volumes) - 1; last < 0 || volumes[last].kind != kind || volumes[last].name != name {
			volumes = append(volumes, confVolume{conf: c, kind: kind, name: name, prefix: prefix + kind + "." + name + "."})
		}
		volumes[len(volumes)-1].settings = append(volumes[len(volumes)-1].settings, setting)
	}
	return volumes
}

func (v confVolume) setting(name string) string       { return v.get(v.prefix + name) }
func (v confVolume) originOf(name string) *field.Path { return v.origin(v.prefix + name) }

func (v confVolume) required(name string) string {
	if v.setting(name) == "" {
		v.require(v.originOf(name), "a volume of type %s needs it", v.kind)
	}
	return v.setting(name)
}

// metadata returns a claim's labels or annotations.
func (v confVolume) metadata(prefix string) []entry {
	var entries []entry
	for _, setting := range v.settings {
		if key, ok := strings.CutPrefix(setting, prefix); ok {
			entries = append(entries, entry{key, v.setting(setting), v.originOf(setting)})
		}
	}
	return entries
}

// sizeLimit is a Kubernetes quantity. Spark's spellings are accepted where they cannot mean anything else.
func (v confVolume) sizeLimit() *resource.Quantity {
	key := v.prefix + "options.sizeLimit"
	if !v.given(key) {
		return nil
	}
	size, err := stoker.ParseQuantity(v.get(key))
	if err != nil || strings.HasSuffix(v.get(key), "m") {
		mib, _ := parseSize(v.get(key), 1)
		size = sizeQuantity(mib)
	}
	if size.CmpInt64(1024) < 0 {
		v.invalid(v.origin(key), v.get(key), "must be a size with a unit, such as 10Gi")
		return nil
	}
	v.values[key] = size.String()
	return &size
}

// resolveClaim returns the name of a volume's claim, and plans the claim if it is the driver's and is to be created.
func (r *resolver) resolveClaim(role *role, volume confVolume, index int) string {
	name, class, size := volume.required("options.claimName"), volume.setting("options.storageClass"), volume.sizeLimit()
	from := volume.originOf("options.claimName")
	create := class != "" && size != nil
	if strings.Contains(name, onDemandClaim) && !create {
		r.refuse(from, "Spark creates a claim on demand only if spec.sparkConf sets both %soptions.storageClass and .options.sizeLimit",
			volume.prefix)
	}
	if name == "" {
		return ""
	}
	generated := r.attemptName(fmt.Sprintf("%s-pvc-%d", role.name, index))
	perExecutor := role == r.executor && strings.Contains(name, executorIDClaim)
	if perExecutor {
		name = strings.ReplaceAll(name, executorIDClaim, "1")
	}
	name = strings.ReplaceAll(name, onDemandClaim, generated)
	if create || perExecutor {
		r.plan.newClaims = append(r.plan.newClaims, name)
	}
	// For executors the name is a placeholder: the driver names and creates each executor's claim.
	if r.checkName(from, name) && create && role != r.executor {
		labels := merged(r.labels(isReservedLabel, volume.metadata("label.")),
			map[string]string{stoker.ApplicationIDLabel: r.plan.ApplicationID})
		r.plan.before = append(r.plan.before, &corev1.PersistentVolumeClaim{
			ObjectMeta: r.childMeta(name, labels, r.annotations(volume.metadata("annotation."))),
			Spec: corev1.PersistentVolumeClaimSpec{
				// More storage drivers support this than Spark 4's ReadWriteOncePod.
				AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				StorageClassName: &class,
				Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *size}},
			},
		})
	}
	return name
}
