package spark

import (
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// The names of the Spark containers.
const (
	DriverContainer   = "spark-kubernetes-driver"
	ExecutorContainer = "spark-kubernetes-executor"
)

const driverPodNameKey = k8s + "driver.pod.name"

// SubmissionID identifies one attempt. It is deterministic, so that a repeated reconcile finds the objects it created.
func SubmissionID(uid types.UID, run int32) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%s%s/%d", stoker.Prefix, uid, run)).String()
}

func applicationID(submissionID string) string {
	return "spark-" + strings.ReplaceAll(submissionID, "-", "")
}

// DriverPodName is the same for every attempt, and never shortened: Airflow derives it by itself.
func DriverPodName(app *v1beta2.SparkApplication) string {
	return driverPodName(app.Name, app.Spec.Driver.PodName, app.Spec.SparkConf)
}

func (r *resolver) driverPodName() string {
	return driverPodName(r.meta.Name, r.spec.Driver.PodName, r.spec.SparkConf)
}

func driverPodName(owner string, podName *string, sparkConf map[string]string) string {
	return cmp.Or(text(podName), strings.TrimSpace(sparkConf[driverPodNameKey]), owner+"-driver")
}

var notLabelCharacters = regexp.MustCompile(`[^a-z0-9-]`)

// dnsLabel gives a name the characters that a Service's may have. It does not shorten it.
func dnsLabel(name string) string {
	name = strings.Trim(notLabelCharacters.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if name == "" || name[0] <= '9' {
		return "x" + name
	}
	return name
}

func truncateLabel(label string, length int) string {
	return strings.TrimRight(label[:min(len(label), length)], "-")
}

// serviceName is <name>-<suffix> if a Service may be called that, and otherwise a hashed form.
// MD5 and the lengths are the Kubeflow Spark Operator's, so that existing links keep working.
func serviceName(name, suffix string) string {
	full := name + "-" + suffix
	if len(validation.IsDNS1035Label(full)) == 0 {
		return full
	}
	hash := md5.Sum([]byte(full))
	tail := fmt.Sprintf("-%x-%s", hash[:4], suffix)
	label := dnsLabel(name)
	return label[:min(len(label), validation.DNS1035LabelMaxLength-len(tail))] + tail
}

// volumeName is <name>-<suffix> if a volume may be called that, and otherwise a hashed form.
func volumeName(name, suffix string) string {
	full := name + "-" + suffix
	if len(validation.IsDNS1123Label(full)) == 0 {
		return full
	}
	hash := sha256.Sum256([]byte(name))
	tail := fmt.Sprintf("-%x-%s", hash[:4], suffix)
	return truncateLabel(strings.ReplaceAll(name, ".", "-"), validation.DNS1123LabelMaxLength-len(tail)) + tail
}
