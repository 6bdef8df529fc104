package spark

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/v1beta2"
)

// language is a value of spark.kubernetes.resource.type.
type language string

const (
	languageJVM    language = "java"
	languagePython language = "python"
	languageR      language = "r"
)

const (
	// NoMainFile is Spark's name for the main file of a job whose class is in the image.
	NoMainFile     = "spark-internal"
	defaultWorkDir = "/opt/spark/work-dir"
	// maxArgumentLength is Linux's limit on one argument or environment variable, less its closing NUL.
	maxArgumentLength = 128*1024 - 1
)

// program is what the driver runs.
type program struct {
	language    language
	file, class string
}

var mainFilePath = specPath.Child("mainApplicationFile")

func (r *resolver) resolveProgram() program {
	p := program{language: languageJVM, file: text(r.spec.MainApplicationFile), class: text(r.spec.MainClass)}
	classPath := specPath.Child("mainClass")
	switch {
	case p.file == "":
		r.require(mainFilePath, "name the program to run, or %s for a main class that is on the image's class path", NoMainFile)
	case strings.HasPrefix(p.file, "-"):
		r.invalid(mainFilePath, p.file, "must be a URI or a path, not an option")
	case strings.HasSuffix(p.file, ".py"):
		p.language, p.class = languagePython, "org.apache.spark.deploy.PythonRunner"
	case strings.HasSuffix(p.file, ".R"), strings.HasSuffix(p.file, ".r"):
		p.language, p.class = languageR, "org.apache.spark.deploy.RRunner"
	case p.class == "" && (p.file == NoMainFile || strings.HasPrefix(p.file, "local:")):
		r.require(classPath, "Spark reads the main class only from the manifest of a jar that it downloads; "+
			"a Python or R file must end in .py or .R")
	}
	if given := text(r.spec.MainClass); given != "" && given != p.class {
		r.warn(classPath, "is ignored, because the main file is a script")
	}
	if declared := declaredLanguage(r.spec.Type); r.spec.Type != "" && declared != p.language {
		r.warn(specPath.Child("type"), "is ignored: Spark goes by the main file's extension, and runs this as a %s job", p.language)
	}

	r.checkArgument(mainFilePath, p.file)
	r.checkArgument(classPath, p.class)
	r.checkArgument(specPath.Child("proxyUser"), text(r.spec.ProxyUser))
	for i, argument := range r.spec.Arguments {
		r.checkArgument(specPath.Child("arguments").Index(i), argument)
	}

	r.conf.set(k8s+"resource.type", string(p.language), nil)
	r.conf.setUnlessInConf(k8s+"pyspark.pythonVersion", text(r.spec.PythonVersion), specPath.Child("pythonVersion"))
	if key := k8s + "pyspark.pythonVersion"; r.conf.get(key) == "2" {
		r.warn(r.conf.origin(key), "has no effect: Spark supports only Python 3")
	}
	return p
}

func declaredLanguage(kind v1beta2.SparkApplicationType) language {
	switch kind {
	case v1beta2.SparkApplicationTypePython:
		return languagePython
	case v1beta2.SparkApplicationTypeR:
		return languageR
	default:
		return languageJVM
	}
}

// checkArgument refuses text that the kernel would not pass to a process.
func (f *findings) checkArgument(path *field.Path, value string) {
	if len(value) > maxArgumentLength {
		f.refuse(path, "must be at most %d bytes, which is all that Linux passes to a process; mount a file instead", maxArgumentLength)
	}
	if strings.ContainsRune(value, 0) {
		f.refuse(path, "must not contain a NUL character")
	}
}

// resolveDependencies only names the dependencies. The driver fetches them, under the tenant's identity.
func (r *resolver) resolveDependencies(p program) {
	deps := r.spec.Deps
	for _, list := range []struct {
		field, key string
		entries    []string
		files      bool
	}{
		{"jars", "spark.jars", deps.Jars, true},
		{"files", "spark.files", deps.Files, true},
		{"pyFiles", "spark.submit.pyFiles", deps.PyFiles, true},
		{"archives", "spark.archives", deps.Archives, true},
		{"packages", "spark.jars.packages", deps.Packages, false},
		{"excludePackages", "spark.jars.excludes", deps.ExcludePackages, false},
		{"repositories", "spark.jars.repositories", deps.Repositories, false},
	} {
		r.conf.setIfGiven(list.key, joinList(list.entries), specPath.Child("deps", list.field))
		if list.files {
			r.warnIfInWorkDir(r.conf.origin(list.key), r.conf.list(list.key)...)
		}
	}

	// Spark 4's driver no longer adds the main jar itself, and executors need its classes.
	if jars := r.conf.list("spark.jars"); p.language == languageJVM && p.file != NoMainFile && !slices.Contains(jars, p.file) {
		r.conf.values["spark.jars"] = joinList(append(jars, p.file))
		r.warnIfInWorkDir(mainFilePath, p.file)
	}
	r.conf.setDefault("spark.submit.pyFiles", "")
	r.conf.resolvePackages()
}

func (c *conf) resolvePackages() {
	const key = "spark.jars.packages"
	for _, coordinate := range c.list(key) {
		if parts := strings.Split(strings.ReplaceAll(coordinate, "/", ":"), ":"); len(parts) != 3 || slices.Contains(parts, "") {
			c.invalid(c.origin(key), coordinate, "must be Maven coordinates, as group:artifact:version")
		}
		// Ivy's default is under the home directory, which the official image does not have.
		c.setDefault("spark.jars.ivy", "/tmp/.ivy2")
	}
}

func (r *resolver) warnIfInWorkDir(from *field.Path, uris ...string) {
	workDir := path.Clean(cmp.Or(r.driver.container.WorkingDir, defaultWorkDir))
	for _, uri := range uris {
		if file, local := strings.CutPrefix(uri, "local:"); local && path.Dir(file) == workDir {
			r.warn(from,
				"%s lies directly in the driver's working directory, where Spark deletes it while copying it onto itself; move it", uri)
		}
	}
}

var heapOption = regexp.MustCompile(`(^|[\s"'])-Xmx`)

func (r *resolver) resolveJavaOptions() {
	for _, role := range r.roles() {
		key := role.sparkKey("extraJavaOptions")
		r.conf.setIfGiven(key, text(role.spec.JavaOptions), role.path.Child("javaOptions"))
		if heapOption.MatchString(r.conf.get(key)) {
			r.refuse(r.conf.origin(key), "Spark refuses -Xmx here; use %s", role.path.Child("memory"))
		}
		if role == r.executor && strings.Contains(r.conf.get(key), "-Dspark") {
			r.refuse(r.conf.origin(key), "Spark refuses -Dspark options for executors; use spec.sparkConf")
		}
	}
}
