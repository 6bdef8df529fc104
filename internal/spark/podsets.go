package spark

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
)

// ServerPodSet names the pod set of a Spark Connect server.
const ServerPodSet = "server"

// PodSet is a number of identical pods, as one entry of a Workload's podSets.
type PodSet struct {
	Name  string
	Count int32
	// Template lacks the volumes whose claims are created together with the pods, and the init container
	// that reads spark-defaults.conf. That adds nothing to the requests, and Workloads that were made without it must still match.
	Template corev1.PodTemplateSpec
}

// PodSets returns what a base Workload reserves: the driver and the floor of executors.
func (p *Plan) PodSets() []PodSet {
	sets := []PodSet{
		{Name: stoker.RoleDriver, Count: 1, Template: corev1.PodTemplateSpec{ObjectMeta: p.Driver.ObjectMeta, Spec: p.Driver.Spec}},
		{Name: stoker.RoleExecutor, Count: p.Floor, Template: p.Executor},
	}
	for i := range sets {
		spec := &sets[i].Template.Spec
		spec.InitContainers = slices.DeleteFunc(slices.Clone(spec.InitContainers),
			func(c corev1.Container) bool { return c.Name == defaultsName })
		spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(volume corev1.Volume) bool {
			return volume.PersistentVolumeClaim != nil && slices.Contains(p.newClaims, volume.PersistentVolumeClaim.ClaimName)
		})
	}
	return sets
}

// PodSets returns what a base Workload reserves: the server and the floor of executors.
func (p *ConnectPlan) PodSets() []PodSet {
	sets := p.Plan.PodSets()
	sets[0].Name = ServerPodSet
	return sets
}

// PodSets returns what a base Workload reserves: the master and the floor of workers.
func (p *ClusterPlan) PodSets() []PodSet {
	return []PodSet{
		{Name: apachev1.RoleMaster, Count: 1, Template: p.Master.Spec.Template},
		{Name: apachev1.RoleWorker, Count: p.Workers.Floor, Template: p.Worker.Spec.Template},
	}
}
