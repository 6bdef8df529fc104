package spark

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

func kubernetesKeys(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`^spark\.kubernetes\.(` + pattern + `)$`)
}

var (
	credentialKeys = kubernetesKeys(
		`authenticate\.((driver|executor)\.)?oauthToken(File)?|authenticate\.driver\.(caCert|clientKey|clientCert)File`)
	submitterKeys = kubernetesKeys(`(authenticate\.)?submission\..*|report\.interval|appKillPodDeletionGracePeriod`)
	uiServiceKeys = kubernetesKeys(`driver\.ui\.service\..*`)
	// ownCredentials matches the files of a pod's service account.
	ownCredentials = regexp.MustCompile(`^(/var)?/run/secrets/kubernetes\.io/serviceaccount/(token|ca\.crt)$`)
)

const (
	excludedStepsKey = k8s + "driver.pod.excludedFeatureSteps"
	// networkPolicyStep is how spark-submit 4.2 comes to create a NetworkPolicy.
	networkPolicyStep = "org.apache.spark.deploy.k8s.features.NetworkPolicyFeatureStep"
)

// whyRefused explains a key that would change the job but that Stoker cannot honour. It returns "" for any other key.
func whyRefused(key string, driver roleFields) string {
	switch {
	case credentialKeys.MatchString(key):
		return "Stoker hands the driver no API credentials; use " + driver.hints.serviceAccount +
			", or mount a Secret and set spark.kubernetes.authenticate.driver.mounted.*"
	case key == k8s+"driver.pod.featureSteps":
		return "feature steps need a JVM in the submitter; shape the pod with " + driver.path.Child("template").String() +
			", and use spec.batchScheduler for Volcano"
	case key == k8s+"scheduler.volcano.podGroupTemplateFile":
		return "Stoker opens no file that a spec names; use spec.batchSchedulerOptions"
	case key == k8s+"kerberos.krb5.path":
		return "Stoker opens no file that a spec names; use spark.kubernetes.kerberos.krb5.configMapName"
	case key == "spark.driver.bindAddress":
		return "the driver always binds to its pod's address; remove this key"
	}
	return ""
}

// whyIgnored explains a key that the job runs as well without. It returns "" for any other key.
func whyIgnored(key, value string, driver roleFields) string {
	switch {
	case !strings.HasPrefix(key, "spark."):
		return `Spark reads only keys that start with "spark."; Hadoop's go in spec.hadoopConf`
	case submitterKeys.MatchString(key):
		return "it concerns a spark-submit process, and Stoker runs none"
	case key == k8s+"driver.podTemplateFile":
		return "Stoker opens no file that a spec names; use " + driver.path.Child("template").String()
	case key == k8s+"executor.podTemplateFile":
		return "Stoker writes the executor template itself; use spec.executor.template"
	case credentialKeys.MatchString(key) && ownCredentials.MatchString(value):
		return "the driver uses the token and the certificate of its own service account"
	case key == "spark.master" && !strings.HasPrefix(value, "k8s://"):
		return "the job runs on this cluster; for a job without executors, set " + k8s + "driver.master to local[n]"
	case key == "spark.submit.deployMode" && !strings.EqualFold(value, "cluster"):
		return "the driver always has a pod of its own"
	case key == excludedStepsKey && value != "" && value != networkPolicyStep:
		return "Stoker builds the driver pod without Spark's feature steps"
	case uiServiceKeys.MatchString(key):
		return "Stoker creates the UI's Service itself; use " + driver.hints.uiService
	}
	return ""
}

// honours reports whether a property can take effect, and says why if it cannot.
func (r *resolver) honours(key, value string, from *field.Path) bool {
	value = strings.TrimSpace(value)
	if why := whyIgnored(key, value, r.driver.roleFields); why != "" {
		r.warn(from, "is ignored: %s", why)
		return false
	}
	if why := whyRefused(key, r.driver.roleFields); why != "" {
		if value != "" {
			r.refuse(from, "%s", why)
		}
		return false
	}
	switch {
	case key == k8s+"namespace" && value != r.meta.Namespace:
		r.invalid(from, value, "pods run in the namespace of their resource, %q; remove this key", r.meta.Namespace)
		return false
	case key == k8s+"file.upload.path":
		r.warn(from, "has no effect: Stoker uploads nothing, so a file:// URI or a bare path names a file in the driver pod")
	}
	return true
}

func (r *resolver) loadConf() {
	r.conf.load(r.policies, r.spec.SparkConf, r.honours)
	r.conf.setAll("spark.hadoop.", r.spec.HadoopConf, specPath.Child("hadoopConf"))
	for _, key := range sortedKeys(r.spec.HadoopConf) {
		if strings.HasPrefix(key, "spark.hadoop.") {
			r.warn(specPath.Child("hadoopConf").Key(key),
				"gets a second spark.hadoop. prefix, so Hadoop will not recognise it; leave the prefix out")
		}
	}

	// The driver reads only the scheme of spark.master.
	r.conf.set("spark.master", "k8s://https://kubernetes.default.svc", nil)
	r.conf.set("spark.submit.deployMode", "cluster", nil)
	r.conf.set("spark.app.name", r.meta.Name, nil)
	r.conf.set("spark.app.id", r.plan.ApplicationID, nil)
	r.conf.set(k8s+"namespace", r.meta.Namespace, nil)
	r.conf.set(k8s+"submitInDriver", "true", nil)
}
