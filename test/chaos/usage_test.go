//go:build chaos

package chaos

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/test/model"
)

// held is the CPU time, in thousandths of a CPU times seconds, for which the journal saw an application's Workloads admitted.
type held struct {
	total int64
	// slack allows for times in whole seconds, and for an admission that a stale cache shows a little longer.
	slack int64
}

const slackSeconds = 3

func (t *tenants) quotaHeld() map[types.UID]held {
	type admission struct {
		since    time.Time
		milliCPU int64
	}
	open, sums := map[types.UID]admission{}, map[types.UID]held{}
	for _, change := range t.env.Journal.Changes() {
		workload, is := change.Object.(*kueue.Workload)
		if !is {
			continue
		}
		var now admission
		if !change.Deleted() && model.Admitted(workload) {
			now.since = meta.FindStatusCondition(workload.Status.Conditions, kueue.WorkloadAdmitted).LastTransitionTime.Time
			for _, assigned := range workload.Status.Admission.PodSetAssignments {
				if model.Reclaimed(workload, assigned.Name) == 0 {
					now.milliCPU += assigned.ResourceUsage.Cpu().MilliValue()
				}
			}
		}
		before, sum := open[workload.UID], sums[model.OwnerUID(workload)]
		if ended := before.milliCPU - now.milliCPU; ended > 0 {
			sum.total += ended * (change.Seen.Unix() - before.since.Unix())
			sum.slack += ended * slackSeconds
		}
		open[workload.UID], sums[model.OwnerUID(workload)] = now, sum
	}
	return sums
}

// miscounted lists the applications whose usage is more than they held, or none. It can be less: an operator
// that is killed after it has saved the usage gives the quota back later. It also returns the share that was counted.
func (t *tenants) miscounted() (wrong []string, share float64) {
	sums := t.quotaHeld()
	var allCounted, allHeld int64
	for _, app := range t.list() {
		ended, sum := ptr.Deref(app.Status.Usage, stoker.Usage{}).Ended, sums[app.UID]
		counted := ended.Floor.CPU + ended.Burst.CPU
		if counted == 0 || counted > sum.total+sum.slack {
			wrong = append(wrong, fmt.Sprintf("%s records %d milli-CPU seconds, and held %d", app.Name, counted, sum.total))
		}
		allCounted, allHeld = allCounted+counted, allHeld+sum.total
	}
	return wrong, float64(allCounted) / float64(allHeld)
}
