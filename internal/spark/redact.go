package spark

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const (
	redacted = "[redacted]"
	// minSecretLength spares values such as "1" or "on", whose removal would garble a message and hide nothing.
	minSecretLength = 4
	// minTracedLength is the length from which a secret is hidden wherever it shows. A shorter one, such as
	// "spark", is hidden only where it stands alone: elsewhere it is most likely part of a name.
	minTracedLength = 8
	// A long secret is hidden in pieces. That bounds the time to search for it, and finds it in a message that was cut short.
	secretPieceLength = 64
	// maxSecrets bounds the memory of a search for all of them at once. One value can embed a hundred thousand.
	maxSecrets = 10_000
)

var (
	// secretKey widens Spark's default spark.redaction.regex.
	secretKey = regexp.MustCompile(`(?i)secret|passw(or)?d|pwd|token|credential|(access|account|api|private|encryption)[._-]?key|[._]sas[._]|jaas`)
	// secretReference matches keys whose values only say where a Secret is.
	secretReference = regexp.MustCompile(`^spark\.kubernetes\.((driver|executor)\.(secrets|secretKeyRef)\.|container\.image\.pullSecrets$|kerberos\.tokenSecret\.)`)
	// dottedName is a word, or a name such as spark.driver.memory or spark-pi.
	dottedName = regexp.MustCompile(`\w+(?:[.-]\w+)*`)
	// embeddedSecret finds a secret inside a value: in a URL's user part or query, or in a JVM option.
	embeddedSecret = regexp.MustCompile(`(?i)://[^/\s:@]*:([^/\s@]+)@|(?:secret|passw(?:or)?d|pwd|token|credential|sig(?:nature)?|(?:access|account|api|private|encryption)[._-]?key)[\w.-]*=["']?([^\s&;,"']+)`)
)

// redactor hides an application's secret-looking values.
type redactor struct {
	long  *strings.Replacer
	short []string
}

// Redactor returns a function that hides the application's secret-looking conf values in text bound for a log, an event or status.
func Redactor(app *v1beta2.SparkApplication) func(string) string {
	return newRedactor(app).hide
}

// ConnectRedactor is Redactor for a Spark Connect server.
func ConnectRedactor(connect *v1alpha1.SparkConnect) func(string) string {
	return connectRedactor(connect).hide
}

// ClusterRedactor is Redactor for a standalone cluster.
func ClusterRedactor(cluster *apachev1.SparkCluster) func(string) string {
	return clusterRedactor(cluster).hide
}

func connectRedactor(connect *v1alpha1.SparkConnect) redactor {
	return newRedactor(asApplication(connect, &findings{}))
}

func clusterRedactor(cluster *apachev1.SparkCluster) redactor {
	secrets := secretsInMaps(cluster.Spec.SparkConf)
	for _, given := range []*stoker.Object{cluster.Spec.MasterSpec.StatefulSetSpec, cluster.Spec.WorkerSpec.StatefulSetSpec} {
		var set appsv1.StatefulSetSpec
		given.Decode(&set)
		secrets = append(secrets, secretsInContainers(set.Template.Spec.Containers, set.Template.Spec.InitContainers)...)
	}
	return redactorOf(secrets)
}

func newRedactor(app *v1beta2.SparkApplication) redactor {
	spec := &app.Spec
	secrets := secretsInMaps(spec.SparkConf, spec.HadoopConf, spec.Driver.EnvVars, spec.Executor.EnvVars)
	for _, role := range []*v1beta2.SparkPodSpec{&spec.Driver.SparkPodSpec, &spec.Executor.SparkPodSpec} {
		template, _ := role.Template.Parse()
		secrets = append(secrets, secretsInContainers(
			[]corev1.Container{{Env: role.Env}}, role.Sidecars, role.InitContainers, template.Spec.Containers, template.Spec.InitContainers)...)
	}
	others := []string{text(spec.MainApplicationFile), text(spec.Driver.JavaOptions), text(spec.Executor.JavaOptions)}
	deps := spec.Deps
	for _, value := range slices.Concat(others, spec.Arguments, deps.Jars, deps.Files, deps.PyFiles, deps.Archives, deps.Repositories) {
		secrets = append(secrets, secretsIn("", value)...)
	}
	return redactorOf(secrets)
}

func secretsInMaps(maps ...map[string]string) []string {
	var secrets []string
	for _, values := range maps {
		for key, value := range values {
			secrets = append(secrets, secretsIn(key, value)...)
		}
	}
	return secrets
}

func secretsInContainers(lists ...[]corev1.Container) []string {
	var secrets []string
	for _, container := range slices.Concat(lists...) {
		for _, env := range container.Env {
			secrets = append(secrets, secretsIn(env.Name, env.Value)...)
		}
		for _, word := range slices.Concat(container.Command, container.Args) {
			secrets = append(secrets, secretsIn("", word)...)
		}
	}
	return secrets
}

func looksSecret(key, value string) bool {
	_, isSwitch := parseBool(value)
	return !isSwitch && secretKey.MatchString(key) && !secretReference.MatchString(key)
}

func secretsIn(key, value string) []string {
	var secrets []string
	if looksSecret(key, value) {
		secrets = append(secrets, strings.TrimSpace(value))
	}
	for _, match := range embeddedSecret.FindAllStringSubmatch(value, maxSecrets) {
		secrets = append(secrets, match[1]+match[2])
	}
	return secrets
}

func redactorOf(secrets []string) redactor {
	slices.SortFunc(secrets, longestFirst)
	secrets = slices.Compact(secrets)
	var spellings []string
	for _, secret := range secrets[:min(len(secrets), maxSecrets)] {
		for piece := range slices.Chunk([]rune(secret), secretPieceLength) {
			if len(piece) >= minSecretLength {
				// The API server quotes the values that it refuses.
				quoted := strconv.Quote(string(piece))
				spellings = append(spellings, string(piece), quoted[1:len(quoted)-1])
			}
		}
	}
	// Longest first, so that a secret which starts with another is hidden whole.
	slices.SortFunc(spellings, longestFirst)
	var pairs, short []string
	for _, spelling := range slices.Compact(spellings) {
		if len(spelling) < minTracedLength && dottedName.FindString(spelling) == spelling {
			short = append(short, spelling)
		} else {
			pairs = append(pairs, spelling, redacted)
		}
	}
	return redactor{long: strings.NewReplacer(pairs...), short: short}
}

func longestFirst(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }

func (r redactor) hide(text string) string {
	text = r.long.Replace(text)
	if len(r.short) == 0 {
		return text
	}
	return dottedName.ReplaceAllStringFunc(text, func(name string) string {
		if slices.Contains(r.short, name) {
			return redacted
		}
		return name
	})
}
