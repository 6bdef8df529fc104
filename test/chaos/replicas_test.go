//go:build chaos

package chaos

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/stoker-operator/stoker/test/controlplane"
	"github.com/stoker-operator/stoker/test/harness"
)

type replica struct {
	process *controlplane.Process
	metrics string
}

// replicas keeps two operators running, as a Deployment would, and kills whichever has led for a while.
type replicas struct {
	env    *harness.Env
	all    [2]replica
	killAt time.Time
	kills  int
	calm   bool
}

func startReplicas(env *harness.Env) *replicas {
	env.Operator.Grant(rbacv1.PolicyRule{
		APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"get", "create", "update"},
	})
	r := &replicas{env: env}
	r.tend()
	return r
}

func (r *replicas) tend() {
	for i, one := range r.all {
		switch {
		case one.process == nil || one.process.Exited():
			port, err := controlplane.FreePort()
			Expect(err).NotTo(HaveOccurred())
			address := fmt.Sprintf("127.0.0.1:%d", port)
			r.all[i] = replica{metrics: "http://" + address + "/metrics", process: r.env.Operator.Spawn(
				"--metrics-bind-address="+address, "--metrics-secure=false", "--leader-elect",
				"--leader-election-lock-namespace="+r.env.Namespace,
				"--leader-election-lease-duration=5s", "--leader-election-renew-deadline=4s", "--leader-election-retry-period=500ms")}
		case r.calm || time.Now().Before(r.killAt) || !one.leads():
		case r.killAt.IsZero():
			r.killAt = time.Now().Add(5*time.Second + rand.N(20*time.Second))
		default:
			one.process.Kill()
			r.kills, r.killAt = r.kills+1, time.Time{}
		}
	}
}

func (r replica) leads() bool {
	response, err := (&http.Client{Timeout: time.Second}).Get(r.metrics)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return err == nil && bytes.Contains(page, []byte(`leader_election_master_status{name="stoker-controller"} 1`))
}
