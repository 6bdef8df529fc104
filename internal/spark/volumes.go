package spark

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	localDirPrefix = "spark-local-dir-"
	localDirKey    = "spark.local.dir"
)

var volumesPath = specPath.Child("volumes")

func (r *resolver) resolveVolumes(role *role) {
	for i, mount := range role.spec.VolumeMounts {
		from := role.path.Child("volumeMounts").Index(i)
		if !r.moveLocalDirToConf(role, mount, from) {
			role.mountOrigins[mount.Name] = cmp.Or(role.mountOrigins[mount.Name], from.Child("name"))
			r.mount(role, from, mount)
		}
	}
	r.mountConfVolumes(role)
	r.mountSecrets(role)
	for i, configMap := range role.spec.ConfigMaps {
		r.mountConfigMap(role, role.path.Child("configMaps").Index(i), volumeName(configMap.Name, "vol"), configMap.Name, configMap.Path)
	}
	r.mountConfDirectories(role)
	r.addMountedVolumes(role)
	r.resolveLocalDirs(role)
}

// recordMounts checks the mounts of a container that the user wrote, and remembers which volumes they need.
func (b *builder) recordMounts(role *role, container *field.Path, mounts []corev1.VolumeMount) {
	taken := map[string]bool{"": true}
	for i, mount := range mounts {
		from := container.Child("volumeMounts").Index(i)
		role.mountOrigins[mount.Name] = from.Child("name")
		if taken[mount.MountPath] {
			b.invalid(from.Child("mountPath"), mount.MountPath, "must be a path that no other mount of this container has")
		}
		taken[mount.MountPath] = true
	}
}

func (f *findings) checkVolumeNames(list *field.Path, volumes []corev1.Volume) {
	taken := map[string]bool{}
	for i, volume := range volumes {
		name := list.Index(i).Child("name")
		if f.check(name, volume.Name, validation.IsDNS1123Label(volume.Name)) && taken[volume.Name] {
			f.invalid(name, volume.Name, "an earlier volume has this name")
		}
		taken[volume.Name] = true
	}
}

// addMountedVolumes adds the entries of spec.volumes that any of the pod's containers mounts.
func (r *resolver) addMountedVolumes(role *role) {
	volumes := &role.pod.Spec.Volumes
	for i, volume := range r.spec.Volumes {
		if role.mountOrigins[volume.Name] == nil || role.volumesFromConf[volume.Name] != "" {
			continue
		}
		r.mountedVolumes[volume.Name] = true
		r.check(volumesPath.Index(i).Child("name"), volume.Name, validation.IsDNS1123Label(volume.Name))
		if at := volumeIndex(*volumes, volume.Name); at < 0 {
			*volumes = append(*volumes, volume)
		} else if !equality.Semantic.DeepEqual((*volumes)[at], volume) {
			r.warn(volumesPath.Index(i), "replaces another volume of this name in the %s pod", role.name)
			(*volumes)[at] = volume
		}
	}
	r.dropMountsWithoutVolume(role)
	for _, name := range sortedKeys(role.mountOrigins) {
		// Spark's default scratch volume may be shared with a sidecar, and is added last.
		if volumeIndex(*volumes, name) < 0 && (name != localDirPrefix+"1" || len(role.localDirs()) > 0) {
			r.invalid(role.mountOrigins[name], name, "neither spec.volumes nor the %s's template has a volume with this name", role.name)
		}
	}
}

// dropMountsWithoutVolume lets a job run without the entries of a role's volumeMounts that name no volume, as it does
// under Kubeflow's operator. A scratch volume, or one that a template or a sidecar mounts, is needed there too.
func (b *builder) dropMountsWithoutVolume(role *role) {
	for i, mount := range role.spec.VolumeMounts {
		from := role.path.Child("volumeMounts").Index(i)
		if volumeIndex(role.pod.Spec.Volumes, mount.Name) >= 0 || strings.HasPrefix(mount.Name, localDirPrefix) ||
			role.mountOrigins[mount.Name].String() != from.Child("name").String() {
			continue
		}
		b.warn(from, "is ignored: neither spec.volumes nor the %s's template has a volume named %s", role.name, mount.Name)
		delete(role.mountOrigins, mount.Name)
		role.container.VolumeMounts = slices.DeleteFunc(role.container.VolumeMounts,
			func(other corev1.VolumeMount) bool { return other.Name == mount.Name })
		role.mountIndex, role.indexedMounts = map[string]int{}, 0
	}
}

func (r *resolver) reportUnusedVolumes() {
	for i, volume := range r.spec.Volumes {
		if !r.mountedVolumes[volume.Name] {
			r.warn(volumesPath.Index(i), "is ignored: no container mounts it")
		}
	}
}

// mount adds a mount to the Spark container.
func (b *builder) mount(role *role, from *field.Path, mount corev1.VolumeMount) {
	if strings.TrimSpace(mount.MountPath) == "" {
		b.require(from, "give the path to mount at")
		return
	}
	if existing := role.mountAt(mount.MountPath); existing == nil {
		role.container.VolumeMounts = append(role.container.VolumeMounts, mount)
	} else if existing.Name == mount.Name {
		*existing = mount
	} else {
		b.invalid(cmp.Or(from, role.mountOrigins[existing.Name], role.path), mount.MountPath,
			"the volumes %s and %s are both mounted at this path in the %s; choose another", existing.Name, mount.Name, role.name)
	}
}

func (r *role) mountAt(dir string) *corev1.VolumeMount {
	for ; r.indexedMounts < len(r.container.VolumeMounts); r.indexedMounts++ {
		r.mountIndex[path.Clean(r.container.VolumeMounts[r.indexedMounts].MountPath)] = r.indexedMounts
	}
	if i, ok := r.mountIndex[path.Clean(dir)]; ok {
		return &r.container.VolumeMounts[i]
	}
	return nil
}

// attach adds a volume to the pod and mounts it in the Spark container. from is nil for a volume that Stoker adds.
func (b *builder) attach(role *role, from *field.Path, source corev1.VolumeSource, mount corev1.VolumeMount) {
	volume := corev1.Volume{Name: mount.Name, VolumeSource: source}
	if at := volumeIndex(role.pod.Spec.Volumes, volume.Name); at < 0 {
		role.pod.Spec.Volumes = append(role.pod.Spec.Volumes, volume)
	} else if !equality.Semantic.DeepEqual(role.pod.Spec.Volumes[at], volume) {
		b.invalid(cmp.Or(from, role.path.Child("template", "spec", "volumes")), volume.Name,
			"the %s pod would have two different volumes with this name", role.name)
	}
	b.mount(role, from, mount)
}

func (r *resolver) mountConfigMap(role *role, from *field.Path, volume, configMap, dir string) {
	if r.checkName(from, configMap) {
		r.attach(role, from, configMapSource(configMap), corev1.VolumeMount{Name: volume, MountPath: dir, ReadOnly: true})
	}
}

func configMapSource(name string, items ...corev1.KeyToPath) corev1.VolumeSource {
	return corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: name},
		Items:                items,
	}}
}

func secretSource(name string) corev1.VolumeSource {
	return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}
}

func (r *resolver) mountSecrets(role *role) {
	prefix := role.key("secrets.")
	dirs := map[string][]entry{}
	for _, e := range r.conf.entries(prefix) {
		dirs[e.key] = []entry{e}
	}
	fromField := map[string]bool{}
	for i, secret := range role.spec.Secrets {
		from := role.path.Child("secrets").Index(i)
		if !fromField[secret.Name] {
			r.conf.set(prefix+secret.Name, secret.Path, from)
			dirs[secret.Name], fromField[secret.Name] = nil, true
		}
		dirs[secret.Name] = append(dirs[secret.Name], entry{secret.Name, secret.Path, from})
	}
	for _, name := range sortedKeys(dirs) {
		volume := volumeName(name, "volume")
		for _, e := range dirs[name] {
			if r.checkName(e.from, name) {
				r.attach(role, e.from, secretSource(name), corev1.VolumeMount{Name: volume, MountPath: e.value})
			}
		}
		// Spark mounts a Secret once, and only if its name suits a volume. The template can do the rest.
		if len(dirs[name]) == 1 && volume == name+"-volume" {
			role.volumesFromConf[volume] = dirs[name][0].value
		} else {
			r.conf.remove(prefix + name)
		}
	}
}

// mountConfDirectories mounts the user's Spark, Hadoop and Kerberos files.
func (r *resolver) mountConfDirectories(role *role) {
	if name := text(r.spec.SparkConfigMap); name != "" {
		r.mountConfigMap(role, specPath.Child("sparkConfigMap"), "spark-configmap-volume", name, "/etc/spark/conf")
		role.addLaunchEnv(envConfDir, "/etc/spark/conf")
	}

	const hadoopKey = k8s + "hadoop.configMapName"
	if name := text(r.spec.HadoopConfigMap); name != "" {
		r.mountConfigMap(role, specPath.Child("hadoopConfigMap"), "hadoop-configmap-volume", name, "/etc/hadoop/conf")
		role.addLaunchEnv(envHadoopConfDir, "/etc/hadoop/conf")
		if r.conf.has(hadoopKey) {
			r.warn(r.conf.origin(hadoopKey), "is overridden by spec.hadoopConfigMap")
			r.conf.remove(hadoopKey)
		}
	} else if name := r.conf.get(hadoopKey); name != "" && role == r.driver && r.checkName(r.conf.origin(hadoopKey), name) {
		r.attach(role, r.conf.origin(hadoopKey), configMapSource(name),
			corev1.VolumeMount{Name: "hadoop-properties", MountPath: "/opt/hadoop/conf"})
		role.addLaunchEnv(envHadoopConfDir, "/opt/hadoop/conf")
		// This is the key from which the driver mounts it in executors.
		r.conf.set(k8s+"executor.hadoopConfigMapName", name, r.conf.origin(hadoopKey))
	}
	if role == r.driver {
		r.mountKerberos(role)
	}
}

func (r *resolver) mountKerberos(role *role) {
	const (
		krb5Key   = k8s + "kerberos.krb5.configMapName"
		secretKey = k8s + "kerberos.tokenSecret.name"
		itemKey   = k8s + "kerberos.tokenSecret.itemKey"
	)
	if name := r.conf.get(krb5Key); name != "" && r.checkName(r.conf.origin(krb5Key), name) {
		r.attach(role, r.conf.origin(krb5Key), configMapSource(name),
			corev1.VolumeMount{Name: "krb5-file", MountPath: "/etc/krb5.conf", SubPath: "krb5.conf"})
	}
	switch secret, item := r.conf.get(secretKey), r.conf.get(itemKey); {
	case secret == "" && item == "":
	case secret == "":
		r.require(r.conf.origin(secretKey), "it goes with %s", itemKey)
	case item == "":
		r.require(r.conf.origin(itemKey), "it goes with %s", secretKey)
	case r.checkName(r.conf.origin(secretKey), secret):
		const dir = "/mnt/secrets/hadoop-credentials"
		r.attach(role, r.conf.origin(secretKey), secretSource(secret), corev1.VolumeMount{Name: "hadoop-secret", MountPath: dir})
		role.addLaunchEnv(envHadoopToken, dir+"/"+item)
	}
}

// resolveLocalDirs gives Spark scratch space, unless the user has configured some.
func (r *resolver) resolveLocalDirs(role *role) {
	if len(role.localDirs()) == 0 {
		dirs := r.conf.list(localDirKey)
		if len(dirs) == 0 {
			dirs = []string{"/var/data/spark-" + r.plan.SubmissionID}
		}
		scratch := corev1.EmptyDirVolumeSource{}
		if r.conf.boolean(k8s + "local.dirs.tmpfs") {
			scratch.Medium = corev1.StorageMediumMemory
		}
		for i, dir := range dirs {
			r.attach(role, r.conf.origin(localDirKey), corev1.VolumeSource{EmptyDir: &scratch},
				corev1.VolumeMount{Name: fmt.Sprint(localDirPrefix, i+1), MountPath: dir})
		}
	}
	// The driver does this for executors.
	if role == r.driver {
		role.addLaunchEnv(envLocalDirs, strings.Join(role.localDirs(), ","))
	}
}

func (r *role) localDirs() []string {
	var dirs []string
	for _, mount := range r.container.VolumeMounts {
		if strings.HasPrefix(mount.Name, localDirPrefix) {
			dirs = append(dirs, mount.MountPath)
		}
	}
	return dirs
}

func volumeIndex(volumes []corev1.Volume, name string) int {
	return slices.IndexFunc(volumes, func(volume corev1.Volume) bool { return volume.Name == name })
}
