package spark

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	passwdName = "stoker-passwd"
	passwdDir  = "/var/run/stoker"
	// sparkUID has an entry in every image that derives from Spark's own.
	sparkUID = 185
)

// passwdScript copies the passwd file $1 to $2, and adds an entry for the current user if it has none.
// It needs only bash, as Spark's own scripts do.
const passwdScript = `set -e
entries=
if [[ -r $1 ]]; then IFS= read -rd '' entries <"$1" || true; fi
known=$'(^|\n)[^:\n]*:[^:\n]*:'$UID:
[[ $entries =~ $known ]] || entries=${entries%$'\n'}$'\n'"spark-$UID:x:$UID:${GROUPS[0]}:Spark:/tmp:/bin/false"$'\n'
printf %s "$entries" >"$2"`

// ensurePasswdEntry lets Spark run under any UID. Hadoop's login asks the operating system for the user's name
// before it looks at HADOOP_USER_NAME or any property, and dies with "invalid null input: name" if there is none.
// The image's own file is extended rather than replaced, since the UID may well be in it, with a home that matters.
func (b *builder) ensurePasswdEntry(role *role) {
	var uid *int64
	if context := role.pod.Spec.SecurityContext; context != nil {
		uid = context.RunAsUser
	}
	if context := role.container.SecurityContext; context != nil && context.RunAsUser != nil {
		uid = context.RunAsUser
	}
	if uid == nil || *uid == 0 || *uid == sparkUID || role.mountAt("/etc/passwd") != nil ||
		containerIndex(role.containers(), passwdName) >= 0 {
		return
	}

	role.pod.Spec.InitContainers = slices.Insert(role.pod.Spec.InitContainers, 0, corev1.Container{
		Name:            passwdName,
		Image:           role.container.Image,
		ImagePullPolicy: role.container.ImagePullPolicy,
		Command:         []string{"bash", "-c", passwdScript, passwdName, "/etc/passwd", passwdDir + "/passwd"},
		Resources:       initResources(role.container),
		SecurityContext: role.container.SecurityContext,
		VolumeMounts:    []corev1.VolumeMount{{Name: passwdName, MountPath: passwdDir}},
	})
	b.attach(role, nil, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
		corev1.VolumeMount{Name: passwdName, MountPath: "/etc/passwd", SubPath: "passwd", ReadOnly: true})
}
