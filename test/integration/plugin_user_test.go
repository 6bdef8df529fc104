package integration

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/cli"
	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

// pluginUser runs kubectl stoker with a kubeconfig.
type pluginUser struct {
	env        *harness.Env
	kubeconfig string
}

func pluginAdmin(env *harness.Env) pluginUser {
	return pluginUserWith(env, &clientcmdapi.AuthInfo{ClientCertificateData: env.Config.CertData, ClientKeyData: env.Config.KeyData})
}

// pluginTenant has a token whose only rights are those of one of the chart's roles, in the Env's namespace,
// less the rules about the given resources.
func pluginTenant(env *harness.Env, role string, without ...string) pluginUser {
	GinkgoHelper()
	objects, err := controlplane.ReadObjects(controlplane.RepoPath("config", "operator", "resources.yaml"))
	Expect(err).NotTo(HaveOccurred())
	name := metav1.ObjectMeta{Name: role + strconv.Itoa(len(without))}
	account, rights := &corev1.ServiceAccount{ObjectMeta: name}, &rbacv1.Role{ObjectMeta: name}
	for _, object := range objects {
		if shipped, isRole := object.(*rbacv1.ClusterRole); isRole && shipped.Name == "stoker-"+role {
			for _, rule := range shipped.Rules {
				if !slices.ContainsFunc(rule.Resources, func(resource string) bool { return slices.Contains(without, resource) }) {
					rights.Rules = append(rights.Rules, rule)
				}
			}
		}
	}
	env.Add(account, rights, &rbacv1.RoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: env.Namespace, Name: name.Name}},
	})
	Eventually(func(g Gomega) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + env.Namespace + ":" + name.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: env.Namespace, Verb: "get", Group: v1beta2.GroupVersion.Group, Resource: "sparkapplications",
			},
		}}
		g.Expect(env.Client.Create(env.Ctx, review)).To(Succeed())
		g.Expect(review.Status.Allowed).To(BeTrue())
	}).Should(Succeed())
	token := &authenticationv1.TokenRequest{}
	Expect(env.Client.SubResource("token").Create(env.Ctx, account, token)).To(Succeed())
	return pluginUserWith(env, &clientcmdapi.AuthInfo{Token: token.Status.Token})
}

func pluginUserWith(env *harness.Env, credentials *clientcmdapi.AuthInfo) pluginUser {
	user := pluginUser{env, filepath.Join(GinkgoT().TempDir(), "kubeconfig")}
	Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: env.Config.Host, CertificateAuthorityData: env.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": credentials},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: env.Namespace}},
		CurrentContext: "test",
	}, user.kubeconfig)).To(Succeed())
	return user
}

// pluginCall is a command that may still be running.
type pluginCall struct {
	out, err  *gbytes.Buffer
	exit      chan int
	interrupt context.CancelFunc
}

// start begins a command. The objects are its standard input.
func (u pluginUser) start(words string, input ...any) *pluginCall {
	var in strings.Builder
	for _, object := range input {
		document, err := yaml.Marshal(object)
		Expect(err).NotTo(HaveOccurred())
		in.WriteString("---\n" + string(document))
	}
	ctx, cancel := context.WithCancel(u.env.Ctx)
	call := &pluginCall{out: gbytes.NewBuffer(), err: gbytes.NewBuffer(), exit: make(chan int, 1), interrupt: cancel}
	program, args := "kubectl-stoker", strings.Split(words, " ")
	if args[0] == "TAB" {
		program, args = "kubectl_complete-stoker", args[1:]
	}
	go func() {
		streams := cli.Streams{In: strings.NewReader(in.String()), Out: call.out, Err: call.err}
		code := cli.Execute(ctx, append([]string{program, "--kubeconfig=" + u.kubeconfig}, args...), streams)
		GinkgoWriter.Printf("$ kubectl stoker %s (exit %d)\n%s%s\n", words, code, call.out.Contents(), call.err.Contents())
		call.exit <- code
	}()
	return call
}

// wait expects an exit code, and returns what the command printed.
func (c *pluginCall) wait(code int) (out, err string) {
	GinkgoHelper()
	var got int
	Eventually(c.exit).Should(Receive(&got), func() string { return "it has not ended:\n" + string(c.err.Contents()) })
	Expect(got).To(Equal(code), string(c.err.Contents()))
	return string(c.out.Contents()), string(c.err.Contents())
}

// waitNotes expects an exit code, and returns what the command printed on standard error.
func (c *pluginCall) waitNotes(code int) string {
	GinkgoHelper()
	_, notes := c.wait(code)
	return notes
}

func (u pluginUser) succeeds(words string) string {
	GinkgoHelper()
	out, _ := u.start(words).wait(cli.ExitOK)
	return out
}

func (u pluginUser) cannot(words string, input ...any) string {
	GinkgoHelper()
	_, err := u.start(words, input...).wait(cli.ExitTrouble)
	return err
}

func manifestOf(b *harness.AppBuilder) *v1beta2.SparkApplication {
	app := b.Obj()
	app.SetGroupVersionKind(v1beta2.SparkApplicationKind)
	return app
}

// logNode stands in for the kubelet's log endpoint, which the real API server forwards to. It holds one driver's log at a time.
type logNode struct {
	env  *harness.Env
	name string

	mu      sync.Mutex
	lines   []string
	ended   bool
	changed chan struct{}
	// streams counts the requests, and raising cutAt above a stream's number ends it.
	streams, cutAt int
}

func newLogNode(env *harness.Env) *logNode {
	n := &logNode{env: env, name: env.Unique("node"), changed: make(chan struct{})}
	server := httptest.NewTLSServer(n)
	DeferCleanup(func() {
		n.change(func() { n.ended = true })
		server.Close()
	})
	address := server.Listener.Addr().(*net.TCPAddr)
	env.Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
	}})
	return n
}

func (n *logNode) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	close(n.changed)
	n.changed = make(chan struct{})
}

// run starts the application's next driver on this node, with a new log.
func (n *logNode) run(app *harness.Application, lines ...string) {
	GinkgoHelper()
	pod := app.WaitDriver()
	n.change(func() { n.lines, n.ended, n.cutAt = nil, false, n.streams })
	n.print(lines...)
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: n.name}}
	Expect(n.env.Client.SubResource("binding").Create(n.env.Ctx, pod, binding)).To(Succeed())
	n.env.Kubelet.Run(pod.Name)
}

func (n *logNode) print(lines ...string) {
	n.change(func() {
		for _, line := range lines {
			n.lines = append(n.lines, fmt.Sprintf("%s %s\n", time.Now().UTC().Format(time.RFC3339Nano), line))
		}
	})
}

// cut ends the open streams although the container runs, as a timeout on the way does.
func (n *logNode) cut() { n.change(func() { n.cutAt = n.streams }) }

func (n *logNode) exit(app *harness.Application, code int32, lines ...string) {
	GinkgoHelper()
	n.print(lines...)
	app.Exit(code)
	n.change(func() { n.ended = true })
}

func (n *logNode) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	since, _ := time.Parse(time.RFC3339, query.Get("sinceTime"))
	var number, sent int
	n.change(func() {
		n.streams++
		number = n.streams
		if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil {
			sent = max(0, len(n.lines)-tail)
		}
	})
	for {
		n.mu.Lock()
		lines, ended, changed, cut := n.lines, n.ended, n.changed, number <= n.cutAt
		n.mu.Unlock()
		if cut {
			return
		}
		for ; sent < len(lines); sent++ {
			stamp, _, _ := strings.Cut(lines[sent], " ")
			if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil && !at.Before(since) {
				_, _ = io.WriteString(w, lines[sent])
			}
		}
		if w.(http.Flusher).Flush(); ended || query.Get("follow") != "true" {
			return
		}
		select {
		case <-changed:
		case <-request.Context().Done():
			return
		}
	}
}
