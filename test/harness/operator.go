package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/test/controlplane"
)

const operatorUser = "stoker"

var operatorSubjects = []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: operatorUser}}

// Operator is the cmd/stoker process of one Env.
type Operator struct {
	env    *Env
	dir    string
	flags  []string
	starts int
	// everywhere leaves out the flag that names the namespaces.
	everywhere bool

	mu      sync.Mutex
	process *controlplane.Process
	// ended says that the harness ended the process, so that its exit is no crash.
	ended bool
	exits []string
}

func newOperator(e *Env) *Operator {
	GinkgoHelper()
	o := &Operator{env: e, dir: GinkgoT().TempDir()}
	e.Proxy.operator = o
	Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: e.Proxy.URL()}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy", Namespace: e.Namespace}},
		CurrentContext: "proxy",
	}, o.Kubeconfig())).To(Succeed())
	return o
}

// Kubeconfig is the path of the operator's kubeconfig, which leads through the Proxy.
func (o *Operator) Kubeconfig() string { return filepath.Join(o.dir, "kubeconfig") }

// Start runs the operator with these flags, in place of any that runs, and waits until it watches
// applications. It serves only the Env's namespaces, unless a flag that selects others is given.
func (o *Operator) Start(flags ...string) {
	GinkgoHelper()
	o.Kill()
	o.flags = flags
	o.starts++
	watches := func() int { return len(o.env.Proxy.Requests(On("watch", "sparkapplications"))) }
	before := watches()
	o.launch()
	Eventually(func() bool { return watches() > before || !o.Running() }).Should(BeTrue(), "the operator did not begin to watch")
	Expect(o.crashes()).To(BeEmpty(), "the operator did not start")
}

// Restart is Start with the flags of last time.
func (o *Operator) Restart() {
	GinkgoHelper()
	o.Start(o.flags...)
}

func (o *Operator) launch() {
	GinkgoHelper()
	o.env.bindRole.Do(o.bindRole)
	o.mu.Lock()
	defer o.mu.Unlock()
	process, err := o.spawn(o.flags)
	Expect(err).NotTo(HaveOccurred())
	o.process, o.ended = process, false
}

// bounce replaces the process as a crash and the kubelet would. The Proxy calls it, outside the spec's goroutine.
func (o *Operator) bounce() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return
	}
	o.process.Kill()
	if process, err := o.spawn(o.flags); err != nil {
		o.exits = append(o.exits, err.Error())
	} else {
		o.process = process
	}
}

// Spawn runs a further operator process, such as a standby, and does not wait for it. It shares
// the log and the Proxy, and ends with the spec.
func (o *Operator) Spawn(flags ...string) *controlplane.Process {
	GinkgoHelper()
	o.env.bindRole.Do(o.bindRole)
	process, err := o.spawn(flags)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(process.Kill)
	return process
}

// StartBare runs the operator with no flag but the one that keeps parallel specs off each other's
// port. It serves every namespace, so it needs a private cluster.
func (o *Operator) StartBare() {
	GinkgoHelper()
	o.everywhere = true
	o.Start()
}

func (o *Operator) spawn(flags []string) (*controlplane.Process, error) {
	binary, err := operatorBinary()
	if err != nil {
		return nil, err
	}
	args := []string{"--health-probe-bind-address=0"}
	if !o.everywhere && !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--namespace") }) {
		args = append(args, "--namespaces="+strings.Join(o.env.namespaces, ","))
	}
	return controlplane.StartProcess(o.logPath(), []string{"KUBECONFIG=" + o.Kubeconfig()}, binary, append(args, flags...)...)
}

// Kill ends the operator at once, as a crash would.
func (o *Operator) Kill() {
	if process := o.expectEnd(); process != nil {
		process.Kill()
	}
}

// Stop asks the operator to end, as the kubelet would, and expects a clean exit.
func (o *Operator) Stop() {
	GinkgoHelper()
	process := o.expectEnd()
	process.Signal(syscall.SIGTERM)
	Eventually(process.Exited).Should(BeTrue(), "the operator ignored SIGTERM")
	Expect(process.Wait()).To(Succeed())
}

func (o *Operator) expectEnd() *controlplane.Process {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.noteExit()
	o.ended = true
	return o.process
}

func (o *Operator) noteExit() {
	if o.process != nil && !o.ended && o.process.Exited() {
		o.exits = append(o.exits, fmt.Sprintf("it exited unasked: %v", o.process.Wait()))
		o.ended = true
	}
}

// Running reports whether the operator's process is alive.
func (o *Operator) Running() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.process != nil && !o.process.Exited()
}

// waitSynced waits until a running operator has filled its caches, which it never could from a frozen watch.
func (o *Operator) waitSynced() {
	GinkgoHelper()
	Eventually(func() bool {
		log := o.Log()
		return !o.Running() || strings.LastIndex(log, "Starting workers") > strings.LastIndex(log, "Starting Stoker")
	}).Should(BeTrue(), "the operator has not filled its caches")
}

func (o *Operator) crashes() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.noteExit()
	crashes := slices.Clone(o.exits)
	for line := range strings.Lines(o.Log()) {
		if strings.Contains(line, "Observed a panic") || strings.HasPrefix(line, "panic:") || strings.HasPrefix(line, "fatal error:") {
			crashes = append(crashes, line)
		}
	}
	return crashes
}

func (o *Operator) logPath() string { return filepath.Join(o.dir, "stoker.log") }

// Log is all that the operator has printed, across restarts.
func (o *Operator) Log() string {
	GinkgoHelper()
	content, err := os.ReadFile(o.logPath())
	if !errors.Is(err, os.ErrNotExist) {
		Expect(err).NotTo(HaveOccurred())
	}
	return string(content)
}

// Grant gives the operator further rights in the Env's namespace, such as those of leader election.
func (o *Operator) Grant(rules ...rbacv1.PolicyRule) {
	GinkgoHelper()
	name := "stoker-" + rand.String(5)
	o.env.Add(&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Subjects:   operatorSubjects,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: name},
	})
	o.waitAllowed(rules[0].Verbs[0], rules[0].APIGroups[0], rules[0].Resources[0])
}

func (o *Operator) bindRole() {
	objects, err := controlplane.ReadObjects(controlplane.RepoPath("config", "rbac", "role.yaml"))
	Expect(err).NotTo(HaveOccurred())
	for _, object := range objects {
		if role, ok := object.(*rbacv1.ClusterRole); ok {
			Expect(client.IgnoreAlreadyExists(o.env.Client.Create(o.env.Ctx, role))).To(Succeed())
			Expect(client.IgnoreAlreadyExists(o.env.Client.Create(o.env.Ctx, &rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: role.Name},
				Subjects:   operatorSubjects,
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
			}))).To(Succeed())
		}
	}
	o.waitAllowed("watch", v1beta2.GroupVersion.Group, "sparkapplications")
}

func (o *Operator) waitAllowed(verb, group, resource string) {
	GinkgoHelper()
	Eventually(func() (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: operatorUser,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: o.env.Namespace, Verb: verb, Group: group, Resource: resource,
			},
		}}
		err := o.env.Client.Create(o.env.Ctx, review)
		return review.Status.Allowed, err
	}).Should(BeTrue(), "the operator may not %s %s", verb, resource)
}
