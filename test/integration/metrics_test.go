package integration

import (
	"crypto/tls"
	"math"
	"net/http"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
	"github.com/stoker-operator/stoker/test/prometheus"
)

var alertsFile = controlplane.RepoPath("charts/stoker/files/alerts.yaml")

var _ = Describe("Metrics", func() {
	It("reach a real Prometheus from the leader alone, and answer every dashboard and alert query", func() {
		env := harness.New()
		reader, stranger := metricsTokens(env)
		leader, standby := prometheus.FreeAddress(), prometheus.FreeAddress()
		server := prometheus.Start(alertsFile, reader, leader, standby)
		flags := func(address string) []string {
			return []string{"--metrics-bind-address=" + address, "--metrics-labels=app_type", "--leader-elect",
				"--leader-election-lock-namespace=" + env.Namespace}
		}
		env.Operator.Start(flags(leader)...)
		queue := env.CreateQueue(harness.NewQueue("small").Quota("3", "1Ti").Preempting())
		free := queue.Occupy("3")
		job := env.Create(harness.App("job").Queue("small").Instances(1).Label("app-type", "batch"))
		job.WaitReason(stoker.ConditionAdmitted, stoker.ReasonWaitingForQuota)
		env.Operator.Spawn(flags(standby)...)
		env.Create(harness.App("lost").Queue("misspelt"))
		env.Create(harness.App("held").Queued().Suspended())
		server.WaitSums(map[string]float64{
			`up`: 2, `stoker_build_info`: 2, `spark_application_count`: 3, `stoker_queue_wait_seconds_count{queue="small"}`: 0,
			`stoker_waiting_resources{queue="small", reason="WaitingForQuota"}`:     1,
			`stoker_queue_requests{queue="small", state="pending", resource="cpu"}`: 2,
		})

		By("refusing those who may not read them")
		Expect(scrapeStatus(leader, "")).To(Equal(http.StatusUnauthorized))
		Expect(scrapeStatus(leader, stranger)).To(Equal(http.StatusForbidden))

		By("following a success, a failure and an eviction")
		env.Kubelet.AutoFinish()
		for code, name := range []string{"good", "bad"} {
			app := env.Create(harness.App(name))
			executor := app.Run(1)[0]
			env.Kubelet.Exit(executor, int32(code))
			app.Exit(int32(code))
			app.WaitState([]v1beta2.ApplicationStateType{v1beta2.StateCompleted, v1beta2.StateFailed}[code])
		}
		free()
		job.Run(1)
		urgent := queue.Submit("3", 1000)
		job.WaitEvent(stoker.EventEvicted)
		Eventually(func() bool { return env.Get(urgent.Name, urgent) && harness.Admitted(urgent) }).Should(BeTrue())
		env.Delete(urgent)
		job.Run(2)
		job.Spark().AddExecutors(1)
		gauges := map[string]float64{
			`spark_application_running_count{app_type="batch"}`: 1, `spark_executor_running_count`: 2,
			`stoker_executors{grant="floor"}`: 1, `stoker_executors{grant="burst"}`: 1, `stoker_executors{grant="waiting"}`: 1,
			`stoker_queue_requests{queue="small", state="admitted", resource="cpu"}`:           3,
			`stoker_nominal_quota{cluster_queue="` + queue.Cluster.Name + `", resource="cpu"}`: 3,
			`stoker_resources{kind="SparkApplication", namespace="` + env.Namespace + `"}`:     5,
		}
		server.WaitSums(gauges)
		server.WaitSums(map[string]float64{
			`spark_application_count`: 5, `spark_application_submit_count`: 4,
			`spark_application_success_count`: 1, `spark_application_success_execution_time_seconds_count`: 1,
			`spark_application_failure_count`: 1, `spark_application_failure_execution_time_seconds_count`: 1,
			`spark_application_submit_latency_seconds_histogram_count`: 3, `spark_application_start_latency_seconds_count`: 3,
			`spark_executor_success_count`: 1, `spark_executor_failure_count{app_type="Unknown"}`: 1,
			`stoker_queue_wait_seconds_count`: 2, `stoker_admission_to_driver_seconds_count`: 2,
			`stoker_evictions_total{queue="small", reason="Preempted"}`: 1, `stoker_attempts_total`: 3,
			`ALERTS`: 1, `ALERTS{alertname="StokerQueueMisconfigured", queue="misspelt"}`: 1,
		})

		By("running the shipped queries")
		for _, query := range shippedQueries(server) {
			Eventually(server.Query).WithArguments(query).Should(ContainElement(HaveField("Value", Not(Satisfy(math.IsNaN)))), query)
		}
		expectMetricsDocumented(server)

		By("counting nothing again under a new leader")
		env.Operator.Stop()
		server.WaitSums(map[string]float64{
			`up`: 1, `spark_application_count`: 0, `spark_application_submit_count`: 0, `spark_application_success_count`: 0,
			`stoker_queue_wait_seconds_count`: 0, `stoker_evictions_total`: 0, `stoker_attempts_total`: 0,
		})
		server.WaitSums(gauges)
	})
})

// metricsTokens lets the operator hold a lease and review tokens. It returns a token that may read the metrics, and one that may not.
func metricsTokens(env *harness.Env) (reader, stranger string) {
	GinkgoHelper()
	bind := func(role string, subject rbacv1.Subject) {
		env.Add(&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: env.Unique(subject.Name)},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{subject},
		})
	}
	token := func(name string) string {
		account, request := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, &authenticationv1.TokenRequest{}
		env.Add(account)
		Expect(env.Client.SubResource("token").Create(env.Ctx, account, request)).To(Succeed())
		return request.Status.Token
	}
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: env.Unique("metrics-reader")},
		Rules:      []rbacv1.PolicyRule{{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}},
	}
	env.Add(role)
	bind(role.Name, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: env.Namespace, Name: "reader"})
	bind("system:auth-delegator", rbacv1.Subject{Kind: rbacv1.UserKind, Name: "stoker"})
	env.Operator.Grant(rbacv1.PolicyRule{
		APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"get", "create", "update"},
	})
	return token("reader"), token("stranger")
}

func scrapeStatus(address, token string) int {
	GinkgoHelper()
	request, err := http.NewRequest(http.MethodGet, "https://"+address+"/metrics", nil)
	Expect(err).NotTo(HaveOccurred())
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	selfSigned := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := selfSigned.RoundTrip(request)
	Expect(err).NotTo(HaveOccurred())
	Expect(response.Body.Close()).To(Succeed())
	return response.StatusCode
}

// shippedQueries returns what must have an answer: the dashboard's queries, and the selectors of the
// alerts. A whole alert rightly has none while all is well, so it only has to evaluate.
func shippedQueries(server *prometheus.Server) []string {
	GinkgoHelper()
	read := func(path string, into any) {
		content, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		Expect(yaml.Unmarshal(content, into)).To(Succeed())
	}
	type expression struct{ Expr string }
	var dashboard struct {
		Panels     []struct{ Targets []expression }
		Templating struct{ List []struct{ Query string } }
	}
	var alerts struct {
		Groups []struct{ Rules []expression }
	}
	read(controlplane.RepoPath("charts/stoker/files/dashboard.json"), &dashboard)
	read(alertsFile, &alerts)
	Expect(dashboard.Panels).NotTo(BeEmpty())

	var queries []string
	variables := strings.NewReplacer("$namespace", ".*", "$queue", ".*", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	for _, variable := range dashboard.Templating.List {
		if match := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query); match != nil {
			queries = append(queries, `count by (`+match[2]+`) (`+variables.Replace(match[1])+`)`)
		}
	}
	for _, rule := range alerts.Groups[0].Rules {
		Expect(server.Query(rule.Expr)).Error().NotTo(HaveOccurred())
		selectors := regexp.MustCompile(`\w+\{[^}]*\}|stoker_\w+`).FindAllString(rule.Expr, -1)
		Expect(selectors).NotTo(BeEmpty(), rule.Expr)
		queries = append(queries, selectors...)
	}
	return queries
}

func expectMetricsDocumented(server *prometheus.Server) {
	GinkgoHelper()
	page, err := os.ReadFile(controlplane.RepoPath("docs/metrics.md"))
	Expect(err).NotTo(HaveOccurred())
	samples, err := server.Query(`count by (__name__) ({__name__=~"(stoker|spark)_.*", __name__!~".*_(seconds|histogram)_(bucket|count)"})`)
	Expect(err).NotTo(HaveOccurred())
	var scraped, documented []string
	for _, sample := range samples {
		scraped = append(scraped, strings.TrimSuffix(sample.Labels["__name__"], "_sum"))
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `((?:stoker|spark)_\\w+)`").FindAllStringSubmatch(string(page), -1) {
		documented = append(documented, row[1])
	}
	Expect(documented).To(ConsistOf(scraped), "docs/metrics.md")
}
