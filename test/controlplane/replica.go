package controlplane

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Replica is a second API server on the plane's etcd. It can be killed while a test goes on watching through the first.
type Replica struct {
	// Config and Kubeconfig are an administrator's.
	Config     *rest.Config
	Kubeconfig string

	start   func() (*Process, error)
	process *Process
}

// StartReplica runs another API server with the first one's settings, and waits until it serves.
func (p *Plane) StartReplica(ctx context.Context) (*Replica, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	first := p.environment.ControlPlane.APIServer
	recorded, err := os.ReadFile(first.Path + ".args")
	if err != nil {
		return nil, fmt.Errorf("reading the API server's flags: %w", err)
	}
	args := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(recorded)), "\n"), func(arg string) bool {
		return strings.HasPrefix(arg, "--secure-port")
	})
	args = append(args, "--secure-port="+strconv.Itoa(port))
	r := &Replica{
		Config: rest.CopyConfig(p.Config), Kubeconfig: filepath.Join(p.Dir, "replica.kubeconfig"),
		start: func() (*Process, error) {
			return StartProcess(filepath.Join(p.Dir, "replica.log"), nil, filepath.Join(p.assets, "kube-apiserver"), args...)
		},
	}
	r.Config.Host = "https://" + net.JoinHostPort("127.0.0.1", strconv.Itoa(port))

	kubeconfig, err := clientcmd.LoadFromFile(p.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server = r.Config.Host
	}
	if err := clientcmd.WriteToFile(*kubeconfig, r.Kubeconfig); err != nil {
		return nil, fmt.Errorf("writing the replica's kubeconfig: %w", err)
	}
	return r, r.Restart(ctx)
}

// Restart kills the server, starts it again and waits until it serves.
func (r *Replica) Restart(ctx context.Context) error {
	r.Stop()
	server, err := discovery.NewDiscoveryClientForConfig(r.Config)
	if err != nil {
		return fmt.Errorf("making a client for the replica: %w", err)
	}
	if r.process, err = r.start(); err != nil {
		return err
	}
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, startTimeout, false, func(ctx context.Context) (bool, error) {
		if r.process.Exited() {
			return false, fmt.Errorf("it exited: %w", r.process.Wait())
		}
		return server.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil, nil
	}); err != nil {
		return fmt.Errorf("waiting for the replica: %w", err)
	}
	return nil
}

// Stop kills the server.
func (r *Replica) Stop() {
	if r.process != nil {
		r.process.Kill()
	}
}
