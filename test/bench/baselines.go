package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/spark"
	"github.com/stoker-operator/stoker/test/controlplane"
)

// bareLaunch makes the writes that any launch needs: the application, a ConfigMap, two Services, a pod,
// one status and one event. It returns when the first of the driver's own objects was sent.
func (t *target) bareLaunch(ctx context.Context, name string) (time.Time, error) {
	app := application(bare, name, "")
	if err := t.Create(ctx, app); err != nil {
		return time.Time{}, err
	}
	plan, problems := spark.Resolve(app, spark.Options{EnableUIService: true}, spark.Run{})
	if len(problems) > 0 {
		return time.Time{}, problems.ToAggregate()
	}
	objects, err := plan.Render(nil)
	if err != nil {
		return time.Time{}, err
	}
	began := time.Now()
	for _, object := range append(append(objects.Before, objects.Driver), objects.After...) {
		if err := t.Create(ctx, object); err != nil {
			return began, err
		}
	}
	app.Status.AppState.State, app.Status.DriverInfo.PodName = v1beta2.StateSubmitted, objects.Driver.Name
	if err := t.Status().Update(ctx, app); err != nil {
		return began, err
	}
	return began, t.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: bare, Name: name},
		InvolvedObject: corev1.ObjectReference{Kind: v1beta2.SparkApplicationKind.Kind, Namespace: bare, Name: name, UID: app.UID},
		Type:           corev1.EventTypeNormal, Reason: v1beta2.EventSubmitted,
	})
}

// bareBurst returns how long the bare client takes for that many launches.
func (t *target) bareBurst(ctx context.Context, prefix string, count int) (time.Duration, error) {
	began := time.Now()
	if err := atOnce(ctx, count, func(i int) error { _, err := t.bareLaunch(ctx, fmt.Sprint(prefix, i)); return err }); err != nil {
		return 0, err
	}
	ended, err := t.seen.awaitLast(ctx, submitted, bare+"/"+prefix, count)
	return ended.Sub(began), err
}

// sparkSubmitRate runs real spark-submit, one process per core, and returns its launches a minute.
func (t *target) sparkSubmitRate(ctx context.Context) (float64, error) {
	home, err := controlplane.Tool("spark-4.1")
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "stoker-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := t.writeSubmitterKubeconfig(ctx, kubeconfig); err != nil {
		return 0, err
	}
	count, began := 3*runtime.NumCPU(), time.Now()
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i := range count {
		group.Go(func() error {
			submit := exec.CommandContext(ctx, filepath.Join(home, "bin", "spark-submit"),
				"--master=k8s://"+t.config.Host, "--deploy-mode=cluster", fmt.Sprint("--name=submit-", i), "--class=org.example.Pi",
				"--conf=spark.kubernetes.namespace="+bare, "--conf=spark.kubernetes.container.image=spark:4.1.2",
				"--conf=spark.kubernetes.scheduler.name="+scheduler, "--conf=spark.kubernetes.submission.waitAppCompletion=false",
				"local:///opt/jobs/pi.jar")
			submit.Env = append(os.Environ(), "SPARK_HOME="+home, "KUBECONFIG="+kubeconfig, "SPARK_LOCAL_IP=127.0.0.1")
			if out, err := submit.CombinedOutput(); err != nil {
				return fmt.Errorf("spark-submit: %w\n%s", err, out)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	return float64(count) / time.Since(began).Minutes(), t.seen.await(ctx, released, bare+"/submit-", count)
}

// writeSubmitterKubeconfig uses a token, since Spark's client cannot read every kind of key or run every credential plugin.
func (t *target) writeSubmitterKubeconfig(ctx context.Context, path string) error {
	name := metav1.ObjectMeta{Namespace: bare, Name: "submitter"}
	account, token := &corev1.ServiceAccount{ObjectMeta: name}, &authenticationv1.TokenRequest{}
	for _, object := range []client.Object{account, &rbacv1.RoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: bare, Name: name.Name}},
	}} {
		if err := t.Create(ctx, object); err != nil {
			return err
		}
	}
	if err := t.SubResource("token").Create(ctx, account, token); err != nil {
		return err
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			"bench": {Server: t.config.Host, CertificateAuthority: t.config.CAFile, CertificateAuthorityData: t.config.CAData},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"bench": {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"bench": {Cluster: "bench", AuthInfo: "bench", Namespace: bare}},
		CurrentContext: "bench",
	}, path)
}
