package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

const (
	appKind      = "SparkApplication"
	connectKind  = "SparkConnect"
	clusterKind  = "SparkCluster"
	scheduleKind = "ScheduledSparkApplication"
	policyKind   = "SparkPolicy"
	setKind      = "StatefulSet"
	podKind      = "Pod"
	workloadKind = "Workload"
	eventKind    = "Event"

	stepsPerSeed = 150
	maxRounds    = 600
)

var (
	resourceKinds = []string{appKind, connectKind, clusterKind}
	childKinds    = []string{
		podKind, workloadKind, setKind, "ConfigMap", "Service", "NetworkPolicy", "HorizontalPodAutoscaler", "PodDisruptionBudget",
	}
)

// odds are the chances of each kind of fault. Every seed draws its own.
type odds struct {
	failure, crash, interleave float64
	lag                        map[string]float64
}

type world struct {
	*store
	random  *rand.Rand
	odds    odds
	process *process
	history []string

	// serverKind is the kind that this seed has beside its applications.
	serverKind string
	// hasSchedule and hasPolicy say that this seed has these too.
	hasSchedule, hasPolicy bool
	// readSchedule and readPolicy are what the running reconcile has read last of each.
	readSchedule *v1beta2.ScheduledSparkApplication
	readPolicy   stoker.PolicyRules

	byOperator bool
	writes     int
	refusePods bool
	obstacle   obstacle
	// unreachable are the pods whose node is lost.
	unreachable sets.Set[types.UID]
	executors   int
	ledgers     map[types.UID]*ledger
	reached     sets.Set[string]
	admissions  map[string]*admission
	view        reconcileView
}

// violation is a broken promise.
type violation string

func (w *world) fail(promise int, format string, args ...any) {
	panic(violation(fmt.Sprintf("promise %d: ", promise) + fmt.Sprintf(format, args...)))
}

func (w *world) logf(format string, args ...any) {
	w.history = append(w.history, w.now.Format("15:04:05 ")+fmt.Sprintf(format, args...))
}

// refuses reports whether a policy now refuses the pods of a role.
func (w *world) refuses(role string) bool {
	return w.refusePods || w.obstacle == executorsRefused && role == stoker.RoleExecutor
}

func (w *world) chance(p float64) bool { return p > 0 && w.random.Float64() < p }

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func (w *world) apps() []*v1beta2.SparkApplication {
	return all[*v1beta2.SparkApplication](w.objects, appKind)
}
func (w *world) resources() []client.Object {
	return slices.Concat(w.sorted(appKind), w.sorted(connectKind), w.sorted(clusterKind))
}
func (w *world) pods() []*corev1.Pod { return all[*corev1.Pod](w.objects, podKind) }
func (w *world) workloads() []*kueueapi.Workload {
	return all[*kueueapi.Workload](w.objects, workloadKind)
}

func newWorld(seed uint64) *world {
	w := &world{
		store:  &store{objects: objects{}, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)},
		random: rand.New(rand.NewPCG(seed, 0)), unreachable: sets.New[types.UID](), ledgers: map[types.UID]*ledger{},
		reached: sets.New[string](), admissions: map[string]*admission{},
	}
	w.odds = odds{
		failure: pick(w, []float64{0, 0.02, 0.1}), crash: pick(w, []float64{0, 0.01, 0.06}), interleave: pick(w, []float64{0, 0.05, 0.25}),
		lag: map[string]float64{},
	}
	for _, kind := range slices.Concat(resourceKinds, childKinds, []string{scheduleKind, policyKind}) {
		w.odds.lag[kind] = pick(w, []float64{0, 0, 0.5, 0.9})
	}
	w.serverKind = pick(w, []string{connectKind, clusterKind})
	w.hasSchedule, w.hasPolicy = w.chance(0.25), w.chance(0.4)
	w.onChange = func(change) {}
	for _, queue := range []string{"a", "b"} {
		w.create(&kueueapi.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: queue}})
	}
	w.create(&kueueapi.ResourceFlavor{
		ObjectMeta: metav1.ObjectMeta{Name: flavor}, Spec: kueueapi.ResourceFlavorSpec{NodeLabels: map[string]string{"pool": flavor}},
	})
	w.onChange = func(c change) {
		if c.kind != eventKind {
			w.process.lag[c.kind] = append(w.process.lag[c.kind], c)
		}
		w.check(c)
	}
	w.restart()
	return w
}

// move is something that can happen now. A benign one is bound to happen sooner or later.
type move struct {
	weight int
	benign bool
	what   string
	do     func()
}

func (w *world) moves() []move {
	return slices.Concat(
		w.userMoves(), w.serverMoves(), w.scheduleMoves(), w.policyMoves(), w.setMoves(), w.kueueMoves(), w.podMoves(), w.collectorMoves(),
	)
}

// act makes one random move. Each has a second to itself, since timestamps cannot order events within one.
func (w *world) act() {
	moves, total := w.moves(), 0
	for _, m := range moves {
		total += m.weight
	}
	draw := w.random.IntN(total)
	for _, m := range moves {
		if draw -= m.weight; draw < 0 {
			w.make(m)
			return
		}
	}
}

func (w *world) make(m move) {
	w.now = w.now.Add(time.Second)
	w.logf("%s", m.what)
	m.do()
	w.now = w.now.Add(time.Second)
}

func (w *world) run() {
	for range stepsPerSeed {
		w.act()
		for range w.random.IntN(6) {
			w.deliverSome()
			w.work()
		}
	}
	w.logf("== the faults stop")
	w.odds, w.refusePods = odds{}, false
	w.endSchedule()
	w.outlast(pick(w, obstacles))
	w.settle()
	w.checkSettled()

	w.logf("== every resource is deleted")
	for _, resource := range slices.Concat(w.sorted(scheduleKind), w.resources()) {
		w.delete(resource, false)
	}
	w.settle()
	w.checkNothingLeft()
}

// advance runs one reconcile or makes one benign move, and reports whether there was any.
func (w *world) advance() bool {
	for _, kind := range slices.Sorted(maps.Keys(w.process.lag)) {
		w.process.deliver(kind, len(w.process.lag[kind]))
	}
	if w.work() {
		return true
	}
	moves := w.moves()
	i := slices.IndexFunc(moves, func(m move) bool { return m.benign })
	if i >= 0 {
		w.make(moves[i])
	}
	return i >= 0
}

// comeToRest advances until only a deadline or a fault could change anything.
func (w *world) comeToRest() {
	for rounds := 0; w.advance(); rounds++ {
		if rounds == maxRounds {
			w.fail(7, "it does not come to rest")
		}
	}
}

// settle lets the operator, its deadlines and the benign moves run until nothing more happens.
func (w *world) settle() {
	for range maxRounds {
		if w.advance() {
			continue
		}
		if len(w.process.timers) > 0 {
			w.now = slices.MinFunc(slices.Collect(maps.Values(w.process.timers)), time.Time.Compare)
			continue
		}
		// Quota must have come back before anybody removes a lost node.
		w.checkNoIdleQuota()
		lost := slices.IndexFunc(w.pods(), func(pod *corev1.Pod) bool {
			return w.unreachable.Has(pod.UID) && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0
		})
		if lost < 0 {
			return
		}
		w.logf("the node of %s is removed", w.pods()[lost].Name)
		w.delete(w.pods()[lost], true)
	}
	w.fail(7, "it does not settle")
}
