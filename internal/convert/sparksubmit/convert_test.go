package sparksubmit

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// test/parity holds the handling of arguments to real spark-submit. These tests cover what is Stoker's own.

type files map[string]string

// run converts a command line. Words of the form NAME=value before it are its environment, as in a shell.
func run(onHost files, words ...string) (*Submission, error) {
	host, env := fstest.MapFS{}, map[string]string{}
	for name, content := range onHost {
		host[name] = &fstest.MapFile{Data: []byte(content)}
	}
	for len(words) > 0 && !strings.HasPrefix(words[0], "-") && strings.Contains(words[0], "=") {
		name, value, _ := strings.Cut(words[0], "=")
		env[name], words = value, words[1:]
	}
	flags := pflag.NewFlagSet("submit", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	options := BindFlags(flags)
	if err := flags.Parse(words); err != nil {
		return nil, err
	}
	return Convert(Command{Options: options, Args: flags.Args()}, Host{Files: host, Getenv: func(name string) string { return env[name] }})
}

func mustRun(t *testing.T, onHost files, commandLine string) *Submission {
	t.Helper()
	submission, err := run(onHost, strings.Fields(commandLine)...)
	if err != nil {
		t.Fatal(err)
	}
	return submission
}

// mounted returns the files that the driver finds in FilesDir.
func mounted(s *Submission) files {
	found := files{}
	for _, volume := range s.Application.Spec.Volumes {
		for _, item := range volume.ConfigMap.Items {
			configMap := s.Dependents[0].(*corev1.ConfigMap)
			found[item.Path] = configMap.Data[item.Key] + string(configMap.BinaryData[item.Key])
		}
	}
	return found
}

func TestLocalFilesArriveUnchanged(t *testing.T) {
	g := NewWithT(t)
	onHost := files{"src/größe, $1.py": "print('日本')\n", "dos.txt": "\ufeffa\r\nb\u0085", "env.zip": "PK\x00\xff", "empty": ""}
	s, err := run(onHost, "--name", "etl", "--files", "dos.txt,empty,dos.txt,s3a://b/*.csv",
		"--archives", "env.zip#env", "src/größe, $1.py")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(mounted(s)).To(Equal(files{
		"größe, $1.py": onHost["src/größe, $1.py"], "dos.txt": onHost["dos.txt"], "env.zip": "PK\x00\xff", "empty": "",
	}))
	g.Expect(s.Dependents).To(ConsistOf(And(
		HaveField("Name", "etl-files"), HaveField("Annotations", HaveKey(stoker.RemoveWithJobAnnotation)),
		HaveField("BinaryData", And(HaveLen(2), HaveKey("dos.txt"), HaveKey("env.zip"))))))
	spec := s.Application.Spec
	g.Expect(*spec.MainApplicationFile).To(Equal("file:///opt/spark/submitted/gr%C3%B6%C3%9Fe%2C%20%241.py"))
	g.Expect(spec.SparkConf).To(HaveKeyWithValue(archivesKey, "file:///opt/spark/submitted/env.zip#env"))
	g.Expect(spec.SparkConf[filesKey]).To(HaveSuffix(",s3a://b/*.csv"))
	g.Expect(spec.Driver.VolumeMounts).To(ConsistOf(HaveField("MountPath", FilesDir)))
}

func TestFilesFillOneConfigMapExactly(t *testing.T) {
	g := NewWithT(t)
	onHost := files{"a.py": strings.Repeat("a", maxBytes-1), "b": "b", "c": "c"}
	g.Expect(mounted(mustRun(t, onHost, "--files b --py-files a.py a.py"))).To(HaveLen(2))
	g.Expect(run(onHost, "--files", "b,c", "a.py")).Error().To(MatchError(HavePrefix("--files: c, with the files before it, is larger")))
}

func TestRefusals(t *testing.T) {
	onHost := files{
		"big.jar": strings.Repeat("x", maxBytes+1), "a/x.py": "a", "b/x.py": "b", "latin1.conf": "# caf\xe9\nspark.a=caf\xe9",
		"number.yaml": "spec: {containers: [{env: [{name: A, value: 1}]}]}", "job.yaml": "kind: Job", "broken.yaml": "a: [", "empty": "",
	}
	for i := range stoker.MaxListLength + 1 {
		onHost[fmt.Sprint("many/", i)] = ""
	}
	const template = "-c spark.kubernetes.driver.podTemplateFile="
	for commandLine, says := range map[string]string{
		"big.jar":                                "the main file: big.jar is larger than 1 MiB, which is all that can travel",
		"-c spark.jars=big.jar a/x.py":           "spark.jars: big.jar is larger than 1 MiB",
		"gone.py":                                "the main file: gone.py does not exist on this machine; a file in the image",
		"--py-files a a/x.py":                    "--py-files: a is a directory",
		"--py-files b/x.py a/x.py":               "--py-files: two different files are called x.py",
		"--files many/* a/x.py":                  "--files: at most 1000 files",
		"--files [ a/x.py":                       "--files: [: syntax error in pattern",
		"file://host/x.py":                       "must be a path, or a URI such as file:///dir/name",
		"--properties-file big.jar a/x.py":       "--properties-file: big.jar is larger than 1 MiB",
		"--properties-file latin1.conf a/x.py":   "--properties-file: latin1.conf: line 2 is not UTF-8 text",
		"--extra-properties-file gone a/x.py":    "--extra-properties-file: open gone",
		"a/x.py ok caf\xe9":                      "the program's argument 2 is not UTF-8",
		"-c spark.a=caf\xe9 a/x.py":              "spark.a: is not UTF-8",
		"--master spark://master:7077 a/x.py":    "--master: must be k8s://URL or local[n]",
		"--remote sc://server a/x.py":            "--remote: a Spark Connect client",
		"--keytab a/x.py --principal a a/x.py":   "--keytab: a keytab does not travel",
		"--kill ads:driver":                      "--kill: use kubectl delete",
		"--status ads:driver":                    "--status: use kubectl stoker status",
		"--version":                              "--version: the image decides",
		template + "number.yaml a/x.py":          "podTemplateFile: number.yaml: spec.containers[0].env[0].value must be a string",
		template + "empty a/x.py":                "podTemplateFile: empty is empty",
		template + "job.yaml a/x.py":             "podTemplateFile: job.yaml: kind must be Pod",
		template + "broken.yaml a/x.py":          "podTemplateFile: broken.yaml: yaml: line 1",
		template + "s3a://bucket/pod.yml a/x.py": "podTemplateFile: must be a file on this machine",

		"-c spark.kubernetes.submission.waitAppCompletion=no a/x.py": "waitAppCompletion: must be true or false",
	} {
		NewWithT(t).Expect(run(onHost, strings.Fields(commandLine)...)).Error().To(MatchError(ContainSubstring(says)), commandLine)
	}
}

func TestWhatIsLeftOutIsReported(t *testing.T) {
	g := NewWithT(t)
	s := mustRun(t, files{"pod.yaml": "spec: {nodeSelectors: {}}"},
		"--master yarn --deploy-mode client --supervise --total-executor-cores 4 "+
			"--jars none/*.jar -c a=b -c spark.kubernetes.authenticate.submission.oauthToken=hunter2 "+
			"-c spark.kubernetes.file.upload.path=s3a://b "+
			"-c spark.kubernetes.executor.podTemplateFile=pod.yaml local:///a.py")
	var paths []string
	for _, warning := range s.Warnings {
		paths = append(paths, warning.Path)
	}
	g.Expect(paths).To(ConsistOf("--master", "--deploy-mode", "--supervise", "--total-executor-cores", "--jars", "a",
		"spark.kubernetes.authenticate.submission.oauthToken", "pod.yaml: spec.nodeSelectors"))
	g.Expect(s.Application.Spec.SparkConf).To(Equal(map[string]string{"spark.executor.instances": "2"}))
}

func TestQueue(t *testing.T) {
	const queue, priority, label = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/priority-class", " -c spark.kubernetes.driver.label."
	onHost := files{"pod.yaml": "metadata: {labels: {" + queue + ": template}}"}
	for options, want := range map[string]map[string]string{
		"":                         nil,
		"--queue a":                {queue: "a"},
		"-c spark.yarn.queue=yarn": {queue: "yarn"},
		label + queue + "=pod" + label + priority + "=high":   {queue: "pod", priority: "high"},
		"--queue a" + label + queue + "=pod":                  {queue: "a"},
		"-c spark.kubernetes.driver.podTemplateFile=pod.yaml": {queue: "template"},
	} {
		NewWithT(t).Expect(mustRun(t, onHost, options+" local:///a.py").Application.Labels).To(Equal(want), options)
	}
}

func TestProperties(t *testing.T) {
	const instances = "spark.executor.instances"
	const python, driverPython = k8s + "driverEnv.PYSPARK_PYTHON", k8s + "driverEnv.PYSPARK_DRIVER_PYTHON"
	onHost := files{
		"1": "\ufeffspark.a=1\nspark.b=1\nspark.c=1", "2": "spark.b=2\nspark.c=2",
		"3": "\xff\xfes\x00p\x00a\x00r\x00k\x00.\x00c\x00=\x003\x00",
	}
	for options, want := range map[string]map[string]string{
		"--master local[4]":                          {k8s + "driver.master": "local[4]"},
		"-c spark.dynamicAllocation.enabled=True":    {"spark.dynamicAllocation.enabled": "True"},
		"PYSPARK_PYTHON=a PYSPARK_DRIVER_PYTHON=b":   {instances: "2", python: "a", driverPython: "b"},
		"PYSPARK_PYTHON=a -c spark.pyspark.python=c": {instances: "2", "spark.pyspark.python": "c"},
		"--extra-properties-file 2 --extra-properties-file 3 --properties-file 1": {
			instances: "2", "spark.a": "1", "spark.b": "2", "spark.c": "3",
		},
	} {
		NewWithT(t).Expect(mustRun(t, onHost, options+" local:///a.py").Application.Spec.SparkConf).To(Equal(want), options)
	}
}

func TestConfDirectoriesTravel(t *testing.T) {
	g := NewWithT(t)
	onHost := files{
		"spark/conf/log4j2.properties": "log", "spark/conf/spark-env.sh": "env", "spark/conf/spark-defaults.conf": "spark.a=b",
		"spark/conf/workers.template": "", "spark/conf/sub/x": "", "hadoop/core-site.xml": "<a/>", "hadoop/trust.jks": "\xfe\xed",
	}
	s := mustRun(t, onHost, "SPARK_HOME=spark HADOOP_CONF_DIR=hadoop local:///etl.py")
	g.Expect(s.Dependents).To(HaveExactElements(
		And(HaveField("Name", *s.Application.Spec.SparkConfigMap),
			HaveField("Data", map[string]string{"log4j2.properties": "log", "spark-env.sh": "env"})),
		And(HaveField("Name", *s.Application.Spec.HadoopConfigMap), HaveField("Data", map[string]string{"core-site.xml": "<a/>"}))))
	g.Expect(s.Warnings).To(ConsistOf(HaveField("Path", "hadoop/trust.jks")))
	s = mustRun(t, onHost, "SPARK_HOME=gone HADOOP_CONF_DIR=hadoop -c spark.kubernetes.hadoop.configMapName=own local:///etl.py")
	g.Expect(s.Dependents).To(BeEmpty())
}

func TestApplicationName(t *testing.T) {
	for want, c := range map[string]struct{ given, class, file, suffix string }{
		"daily-etl-v2-x7": {"Daily ETL (v2)", "a.B", "c.jar", "x7"},
		"sparkpi":         {"", "org.apache.spark.examples.SparkPi", "c.jar", ""},
		"load-orders":     {"", "", "s3a://bucket/load_orders.py", ""},
		"spark":           {"日本", "", "a.py", ""},

		strings.Repeat("a", 46) + "-12345678": {strings.Repeat("a", 46) + " and more", "", "", "12345678"},
	} {
		NewWithT(t).Expect(applicationName(c.given, c.class, c.file, c.suffix)).To(Equal(want))
	}
}
