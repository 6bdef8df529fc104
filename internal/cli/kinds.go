package cli

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

// kind is one of the kinds that Stoker serves.
type kind struct {
	schema.GroupVersionKind
	// short is how the plugin writes the kind. It also reads every name that kubectl does.
	short, alias string
	newList      func() client.ObjectList
	newObject    func() client.Object
}

// kinds lists them, SparkApplication first.
func kinds() []kind {
	return []kind{
		{v1beta2.SparkApplicationKind, "app", "sparkapp",
			func() client.ObjectList { return &v1beta2.SparkApplicationList{} },
			func() client.Object { return &v1beta2.SparkApplication{} }},
		{v1beta2.ScheduledSparkApplicationKind, "schedule", "scheduledsparkapp",
			func() client.ObjectList { return &v1beta2.ScheduledSparkApplicationList{} },
			func() client.Object { return &v1beta2.ScheduledSparkApplication{} }},
		{v1alpha1.SparkConnectKind, "connect", "sparkconn",
			func() client.ObjectList { return &v1alpha1.SparkConnectList{} }, func() client.Object { return &v1alpha1.SparkConnect{} }},
		{apachev1.SparkClusterKind, "cluster", "sparkcluster",
			func() client.ObjectList { return &apachev1.SparkClusterList{} }, func() client.Object { return &apachev1.SparkCluster{} }},
	}
}

func applicationKind() kind { return kinds()[0] }

func (k kind) isApplication() bool { return k.GroupVersionKind == v1beta2.SparkApplicationKind }
func (k kind) isSchedule() bool    { return k.GroupVersionKind == v1beta2.ScheduledSparkApplicationKind }

func parseKind(word string) (kind, error) {
	for _, k := range kinds() {
		name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(word), "."+k.Group), "s")
		if slices.Contains([]string{strings.ToLower(k.Kind), k.short, k.alias}, name) {
			return k, nil
		}
	}
	return kind{}, fmt.Errorf("unknown kind %q; use app, schedule, connect or cluster", word)
}

// target is a resource as the user names it.
type target struct {
	kind kind
	name string
}

// parseTarget reads NAME or KIND/NAME.
func parseTarget(arg string, fallback kind) (target, error) {
	t := target{fallback, arg}
	if word, name, qualified := strings.Cut(arg, "/"); qualified {
		k, err := parseKind(word)
		if err != nil {
			return target{}, err
		}
		t = target{k, name}
	}
	if len(validation.IsDNS1123Subdomain(t.name)) > 0 {
		return target{}, fmt.Errorf("%q is not a valid name: it takes lower-case letters, digits, '-' and '.'", t.name)
	}
	return t, nil
}

func (t target) String() string {
	if t.kind.isApplication() {
		return t.name
	}
	return t.kind.short + "/" + t.name
}
