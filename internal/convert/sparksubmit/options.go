package sparksubmit

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/stoker-operator/stoker/internal/convert"
)

const (
	k8s = convert.KubernetesPrefix

	nameKey       = "spark.app.name"
	deployModeKey = "spark.submit.deployMode"
	queueKey      = "spark.yarn.queue"
	filesKey      = "spark.files"
	archivesKey   = "spark.archives"
	keytabKey     = "spark.kerberos.keytab"
	principalKey  = "spark.kerberos.principal"
	remoteKey     = "spark.remote"
)

// propertyOption is an option of spark-submit that stands for a property.
type propertyOption struct {
	name, key, usage string
	// env is the variable that counts when neither the option nor the property is set.
	env string
	// sameAsConf means that the later of the option and a --conf for its key wins. Every other option wins wherever it stands.
	sameAsConf bool
}

func propertyOptions() []propertyOption {
	return []propertyOption{
		{name: "master", key: convert.MasterKey, env: "MASTER",
			usage: "k8s://`URL` of the API server, or local[n] for a job with no executors"},
		{name: "deploy-mode", key: deployModeKey, env: "DEPLOY_MODE", usage: "The driver runs in a pod, whatever the `mode`"},
		{name: "name", key: nameKey, usage: "The job's `name`; by default that of its class or file"},
		{name: "queue", key: queueKey, usage: "The `LocalQueue` to wait in"},
		{name: "jars", key: convert.JarsKey, usage: "Comma-separated `jars` for the class path"},
		{name: "py-files", key: convert.PyFilesKey, usage: "Comma-separated .py, .zip or .egg `files` for the Python path"},
		{name: "files", key: filesKey, usage: "Comma-separated `files` for each pod's working directory"},
		{name: "archives", key: archivesKey, usage: "Comma-separated `archives` to unpack in each pod's working directory"},
		{name: "packages", key: "spark.jars.packages", usage: "Comma-separated Maven `coordinates`"},
		{name: "exclude-packages", key: "spark.jars.excludes", usage: "Comma-separated `group:artifact` to leave out of --packages"},
		{name: "repositories", key: "spark.jars.repositories", usage: "Comma-separated `URLs` of further Maven repositories"},
		{name: "driver-cores", key: "spark.driver.cores", usage: "The driver's `number` of cores"},
		{name: "driver-memory", key: "spark.driver.memory", env: "SPARK_DRIVER_MEMORY", sameAsConf: true,
			usage: "The driver's heap `size`"},
		{name: "driver-java-options", key: "spark.driver.extraJavaOptions", sameAsConf: true, usage: "Further JVM `options` of the driver"},
		{name: "driver-class-path", key: "spark.driver.extraClassPath", sameAsConf: true, usage: "Further class `path` of the driver"},
		{name: "driver-default-class-path", key: "spark.driver.defaultExtraClassPath", sameAsConf: true},
		{name: "driver-library-path", key: "spark.driver.extraLibraryPath", sameAsConf: true,
			usage: "Further library `path` of the driver"},
		{name: "num-executors", key: convert.InstancesKey, usage: "The `number` of executors; 2 by default"},
		{name: "executor-cores", key: "spark.executor.cores", env: "SPARK_EXECUTOR_CORES", usage: "Each executor's `number` of cores"},
		{name: "executor-memory", key: "spark.executor.memory", env: "SPARK_EXECUTOR_MEMORY", usage: "Each executor's heap `size`"},
		{name: "principal", key: principalKey, usage: "The Kerberos `principal`"},
		{name: "keytab", key: keytabKey, usage: "The principal's keytab, as a local:// `URI` in the driver pod"},
		{name: "remote", key: remoteKey, env: "SPARK_REMOTE"},
	}
}

// Options are spark-submit's options, for the command line that has been parsed.
type Options struct {
	// conf holds the values of --conf, and overrides those of the options that win over it.
	conf, overrides map[string]string

	class, proxyUser     string
	propertiesFile       string
	extraPropertiesFiles []string
	loadDefaults         bool

	supervise, version bool
	totalCores         string
	kill, status       string
}

// BindFlags declares spark-submit's options. As in spark-submit, they end at the main file, and the rest belongs to the program.
func BindFlags(flags *pflag.FlagSet) *Options {
	o := &Options{conf: map[string]string{}, overrides: map[string]string{}}
	flags.SetInterspersed(false)
	flags.StringVar(&o.class, "class", "", "The main `class` of a Java or Scala job")
	flags.FuncP("conf", "c", "A Spark property, as `key=value`; may be repeated", o.setConf)
	flags.StringVar(&o.propertiesFile, "properties-file", "", "A `file` of Spark properties, to read in place of spark-defaults.conf")
	flags.StringArrayVar(&o.extraPropertiesFiles, "extra-properties-file", nil,
		"A `file` that wins over --properties-file; may be repeated")
	flags.BoolVar(&o.loadDefaults, "load-spark-defaults", false, "Read spark-defaults.conf although there is a --properties-file")
	flags.StringVar(&o.proxyUser, "proxy-user", "", "The `user` that the job acts as towards Hadoop services")
	for _, option := range propertyOptions() {
		values := o.overrides
		if option.sameAsConf {
			values = o.conf
		}
		flags.Func(option.name, option.usage, func(value string) error {
			values[option.key] = value
			return nil
		})
	}

	// These are known only so that a script gets an explanation. Without a usage text, they stay out of the help.
	flags.BoolP("verbose", "v", false, "")
	flags.BoolVar(&o.supervise, "supervise", false, "")
	flags.BoolVar(&o.version, "version", false, "")
	flags.StringVar(&o.totalCores, "total-executor-cores", "", "")
	flags.StringVar(&o.kill, "kill", "", "")
	flags.StringVar(&o.status, "status", "", "")
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Hidden || flag.Usage == "" })
	return o
}

func (o *Options) setConf(assignment string) error {
	key, value, found := strings.Cut(assignment, "=")
	if !found {
		return errors.New("must be key=value")
	}
	o.conf[key] = value
	return nil
}

// checkAction refuses the options with which spark-submit does something other than submit.
func (o *Options) checkAction() error {
	switch {
	case o.kill != "":
		return errors.New("--kill: use kubectl delete sparkapplication NAME")
	case o.status != "":
		return errors.New("--status: use kubectl stoker status NAME")
	case o.version:
		return errors.New("--version: the image decides Spark's version; for the plugin's, use kubectl stoker version")
	}
	return nil
}
