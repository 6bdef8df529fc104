//go:build chaos

package chaos

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policyv1alpha1 "github.com/stoker-operator/stoker/api/policy/v1alpha1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/harness"
)

func init() { utilruntime.Must(policyv1alpha1.AddToScheme(harness.Scheme)) }

// policyLife is how long each version of the policy stands.
const policyLife = 5 * time.Second

// admin keeps editing the policy that queues the applications without a label. One version in eight is invalid.
type admin struct {
	env      *harness.Env
	policy   *policyv1alpha1.SparkPolicy
	edits    int
	editedAt time.Time
}

func newAdmin(env *harness.Env) *admin {
	policy := &policyv1alpha1.SparkPolicy{ObjectMeta: metav1.ObjectMeta{Name: env.Unique("policy")}}
	policy.Spec.NamespaceSelector.MatchLabels = map[string]string{corev1.LabelMetadataName: env.Namespace}
	policy.Spec.Defaults.Queue = queue
	env.Add(policy)
	return &admin{env: env, policy: policy, editedAt: time.Now()}
}

func (a *admin) play() {
	if time.Since(a.editedAt) < policyLife {
		return
	}
	defaultQueue := queue
	if a.edits%8 == 7 {
		defaultQueue = "Not a name"
	}
	patch := fmt.Appendf(nil, `{"spec":{"defaults":{"queue":%q,"sparkConf":{"spark.example.edit":"%d"}}}}`, defaultQueue, a.edits)
	if a.env.Client.Patch(a.env.Ctx, a.policy, client.RawPatch(types.MergePatchType, patch)) == nil {
		a.edits, a.editedAt = a.edits+1, time.Now()
	}
}

// unqueued returns the drivers that ran on no Workload.
func unqueued(drivers []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(drivers), func(pod *corev1.Pod) bool { return pod.Annotations[stoker.WorkloadAnnotation] != "" })
}
