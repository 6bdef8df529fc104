package spark

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

const (
	defaultsName = "stoker-defaults"
	mergedDir    = "/opt/spark/merged-properties"
)

// defaultsScript writes the conf directory's spark-defaults.conf and then the properties $1 to $2, where the later value of
// a key counts. The blank lines end a last line that is continued or unfinished. It logs the keys that lose.
const defaultsScript = `set -e
defaults=${SPARK_CONF_DIR:-${SPARK_HOME:-/opt/spark}/conf}/spark-defaults.conf
[[ -f $defaults ]] || defaults=/dev/null
{ cat "$defaults"; printf '\n\n'; cat "$1"; } >"$2"
IFS= read -rd '' properties <"$1" || true
while IFS=$' \t\r=:' read -r key _ || [[ $key ]]; do
  if [[ $'\n'$properties == *$'\n'"$key="* ]]; then echo "$key in $defaults is ignored: the spec or Stoker sets it"; fi
done <"$defaults"`

// readsDefaults reports whether the driver's conf directory is the user's, and so may hold a spark-defaults.conf.
// Spark skips that file when it is given a properties file, and 3.5 has no flag to read both. So an init container joins the two.
func (r *resolver) readsDefaults() bool {
	return r.spec.OwnEnvironment || text(r.spec.SparkConfigMap) != ""
}

// propertiesFile is the file that Spark reads.
func (r *resolver) propertiesFile() string {
	if r.readsDefaults() {
		return mergedDir + "/" + PropertiesKey
	}
	return r.propertiesDir() + "/" + PropertiesKey
}

func (r *resolver) prepareForDefaults() {
	if !r.readsDefaults() {
		return
	}
	// In memory, because the properties may hold secrets.
	r.attach(r.driver, nil, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}},
		corev1.VolumeMount{Name: defaultsName, MountPath: mergedDir})

	// Services and probes are made for these ports, so the file must not move them.
	r.conf.setDefault("spark.ui.port", strconv.Itoa(defaultUIPort))
	if r.servesConnect() {
		r.conf.setDefault(connectPortKey, strconv.Itoa(defaultConnectPort))
	}
	if key := "spark.submit.pyFiles"; r.conf.get(key) == "" {
		r.conf.remove(key)
	}
}

// addDefaultsContainer gives the init container the Spark container's variables and mounts, so that it finds the same
// conf directory. It comes last, since another init container may fill that directory.
func (r *resolver) addDefaultsContainer() {
	if !r.readsDefaults() {
		return
	}
	pod := &r.plan.Driver.Spec
	spark := pod.Containers[0].DeepCopy()
	pod.InitContainers = append(pod.InitContainers, corev1.Container{
		Name:            defaultsName,
		Image:           spark.Image,
		ImagePullPolicy: spark.ImagePullPolicy,
		Command:         []string{"bash", "-c", defaultsScript, defaultsName, r.propertiesDir() + "/" + PropertiesKey, r.propertiesFile()},
		WorkingDir:      spark.WorkingDir,
		Env:             spark.Env,
		EnvFrom:         spark.EnvFrom,
		Resources:       initResources(*spark),
		SecurityContext: spark.SecurityContext,
		VolumeMounts:    spark.VolumeMounts,
	})
}
