package spark

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const (
	envUser          = "SPARK_USER"
	envApplicationID = "SPARK_APPLICATION_ID"
	envBindAddress   = "SPARK_DRIVER_BIND_ADDRESS"
	envConfDir       = "SPARK_CONF_DIR"
	envLocalDirs     = "SPARK_LOCAL_DIRS"
	envHadoopConfDir = "HADOOP_CONF_DIR"
	envHadoopToken   = "HADOOP_TOKEN_FILE_LOCATION"

	executorEnvPrefix = "spark.executorEnv."
	// defaultSparkUser is the account of the official image, and the name that jobs are known by in Hadoop.
	defaultSparkUser = "spark"
)

// setBySparkOnExecutors are variables that Spark puts after a template's. Only spark.executorEnv.* comes later still.
var setBySparkOnExecutors = []string{
	envUser, envApplicationID, envConfDir, "SPARK_DRIVER_URL", "SPARK_EXECUTOR_CORES", "SPARK_EXECUTOR_MEMORY", "SPARK_EXECUTOR_ID",
}

// resolveEnv layers the Spark container's environment: the template, then Spark's configuration, then the env field.
func (r *resolver) resolveEnv(role *role) {
	prefix := k8s + "driverEnv."
	if role == r.executor {
		prefix = executorEnvPrefix
	}
	r.moveEnvFieldsToConf(role, prefix)

	fromTemplate := role.container.Env
	role.container.Env = nil
	for i, env := range fromTemplate {
		r.checkEnv(role.containerPath.Child("env").Index(i), env)
		role.setEnv(env)
	}
	kept := func(name string) bool {
		return role == r.driver && r.spec.OwnEnvironment && name != envBindAddress && envIndex(fromTemplate, name) >= 0
	}
	if role == r.driver {
		if !kept(envUser) {
			role.setEnv(corev1.EnvVar{Name: envUser, Value: cmp.Or(text(r.spec.ProxyUser), defaultSparkUser)})
		}
		role.setEnv(corev1.EnvVar{Name: envApplicationID, Value: r.plan.ApplicationID})
	}
	r.applyConfEnv(role, prefix)
	for _, env := range role.launchEnv {
		if !kept(env.Name) {
			r.overrideEnv(role, prefix, env, nil)
		}
	}
	for i, env := range role.spec.Env {
		path := role.path.Child("env").Index(i)
		r.checkEnv(path, env)
		if role == r.executor && env.Name == envLocalDirs {
			r.warn(path, "is ignored: Spark sets it from the volumes named %s*", localDirPrefix)
			continue
		}
		r.overrideEnv(role, prefix, env, path)
	}
	role.container.EnvFrom = append(role.container.EnvFrom, role.spec.EnvFrom...)
	if role == r.executor {
		r.defineReferencedEnv(role)
	}
}

func (r *resolver) moveEnvFieldsToConf(role *role, prefix string) {
	r.conf.setAll(prefix, role.spec.EnvVars, role.path.Child("envVars"))
	for _, name := range sortedKeys(role.spec.EnvSecretKeyRefs) {
		ref := role.spec.EnvSecretKeyRefs[name]
		r.conf.set(role.key("secretKeyRef.")+name, ref.Name+":"+ref.Key, role.path.Child("envSecretKeyRefs").Key(name))
	}
	for i, secret := range role.spec.Secrets {
		path, dir := role.path.Child("secrets").Index(i), strings.TrimSuffix(secret.Path, "/")
		switch secret.Type {
		case v1beta2.SecretTypeGCPServiceAccount:
			r.conf.set(prefix+"GOOGLE_APPLICATION_CREDENTIALS", dir+"/key.json", path)
		case v1beta2.SecretTypeHadoopDelegationToken:
			r.conf.set(prefix+envHadoopToken, dir+"/hadoop.token", path)
		case v1beta2.SecretTypeGeneric, "":
		default:
			r.warn(path.Child("secretType"), "is treated as Generic; the other types are GCPServiceAccount and HadoopDelegationToken")
		}
	}
}

func (r *resolver) applyConfEnv(role *role, prefix string) {
	add := func(from *field.Path, env corev1.EnvVar) {
		r.checkEnv(from, env)
		role.setEnv(env)
		role.envFromConf.Insert(env.Name)
	}
	for _, e := range r.conf.entries(prefix) {
		add(e.from, corev1.EnvVar{Name: e.key, Value: r.conf.values[prefix+e.key]})
	}
	for _, e := range r.conf.entries(role.key("secretKeyRef.")) {
		name, key, _ := strings.Cut(e.value, ":")
		if len(validation.IsDNS1123Subdomain(name)) > 0 || len(validation.IsConfigMapKey(key)) > 0 {
			r.refuse(e.from, "must name a Secret and one of its keys; in sparkConf, as name:key")
		}
		add(e.from, corev1.EnvVar{Name: e.key, ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Key: key},
		}})
	}
}

// overrideEnv sets a variable that wins over Spark's configuration.
func (r *resolver) overrideEnv(role *role, prefix string, env corev1.EnvVar, from *field.Path) {
	role.setEnv(env)
	role.envFromConf.Delete(env.Name)
	for _, key := range []string{prefix + env.Name, role.key("secretKeyRef.") + env.Name} {
		if r.conf.has(key) {
			r.conf.set(key, env.Value, from)
			r.conf.remove(key)
		}
	}
	if role == r.executor && slices.Contains(setBySparkOnExecutors, env.Name) {
		if env.ValueFrom != nil {
			r.warn(from, "is ignored: Spark sets this variable on executors, and only a literal value can replace it")
			return
		}
		r.conf.put(prefix+env.Name, env.Value, nil)
		role.envFromConf.Insert(env.Name)
	}
}

// defineReferencedEnv makes $(NAME) work in an executor's template for variables that Spark appends only after it.
func (r *resolver) defineReferencedEnv(role *role) {
	referenced := map[string]bool{}
	for _, env := range role.container.Env {
		for _, after := range strings.Split(env.Value, "$(")[1:] {
			name, _, _ := strings.Cut(after, ")")
			referenced[name] = true
			role.envFromConf.Delete(name)
		}
	}
	for _, env := range []corev1.EnvVar{
		{Name: envApplicationID, Value: r.plan.ApplicationID},
		fieldEnv("SPARK_EXECUTOR_ID", "metadata.labels['"+stoker.ExecutorIDLabel+"']"),
		fieldEnv("SPARK_EXECUTOR_POD_IP", "status.podIP"),
		fieldEnv("SPARK_EXECUTOR_POD_NAME", "metadata.name"),
	} {
		if referenced[env.Name] && envIndex(role.container.Env, env.Name) < 0 {
			role.container.Env = slices.Insert(role.container.Env, 0, env)
		}
	}
}

func (f *findings) checkEnv(path *field.Path, env corev1.EnvVar) {
	f.check(path, env.Name, validation.IsRelaxedEnvVarName(env.Name))
	f.checkArgument(path, env.Name+"="+env.Value)
	if env.Value != "" && env.ValueFrom != nil {
		f.refuse(path, "must have a value or a valueFrom, not both")
	}
}

// setEnv sets a variable, leaving one entry for its name: a Workload's schema allows no more.
func (r *role) setEnv(env corev1.EnvVar) {
	list := r.container.Env
	at := envIndex(list, env.Name)
	switch {
	case at < 0:
		r.container.Env = append(list, env)
	case !strings.Contains(env.Value, "$("):
		// In place, so that the variables which refer to it still come after it.
		list[at] = env
	default:
		// At the end, so that it comes after those that it refers to. That may include its own earlier value.
		self := "$(" + env.Name + ")"
		if earlier := list[at]; earlier.ValueFrom == nil && strings.Count(env.Value, self)*len(earlier.Value) <= maxArgumentLength {
			env.Value = strings.ReplaceAll(env.Value, self, earlier.Value)
		}
		r.container.Env = append(slices.Delete(list, at, at+1), env)
	}
}

func (r *role) addLaunchEnv(name, value string) {
	r.launchEnv = append(r.launchEnv, corev1.EnvVar{Name: name, Value: value})
}

func fieldEnv(name, fieldPath string) corev1.EnvVar {
	return corev1.EnvVar{Name: name,
		ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: fieldPath}}}
}

func envIndex(list []corev1.EnvVar, name string) int {
	return slices.IndexFunc(list, func(env corev1.EnvVar) bool { return env.Name == name })
}
