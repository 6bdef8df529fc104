package spark

import (
	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	netutils "k8s.io/utils/net"
)

// These checks name the user's own field for common mistakes in a pod, and need no cluster. A dry run finds the rest.

func (f *findings) checkTolerations(list *field.Path, tolerations []corev1.Toleration) {
	for i, toleration := range tolerations {
		path := list.Index(i)
		if toleration.Key != "" {
			f.check(path.Child("key"), toleration.Key, validation.IsQualifiedName(toleration.Key))
		} else if toleration.Operator != corev1.TolerationOpExists {
			f.require(path.Child("key"), "only a toleration with the operator Exists may have none")
		}
		switch toleration.Operator {
		case "", corev1.TolerationOpEqual:
			f.check(path.Child("value"), toleration.Value, validation.IsValidLabelValue(toleration.Value))
		case corev1.TolerationOpExists:
			if toleration.Value != "" {
				f.invalid(path.Child("value"), toleration.Value, "must be empty with the operator Exists")
			}
		case corev1.TolerationOpLt, corev1.TolerationOpGt:
		default:
			f.invalid(path.Child("operator"), string(toleration.Operator), "must be Equal or Exists")
		}
		switch toleration.Effect {
		case corev1.TaintEffectNoExecute:
		case "", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule:
			if toleration.TolerationSeconds != nil {
				f.refuse(path.Child("tolerationSeconds"), "needs the effect NoExecute")
			}
		default:
			f.invalid(path.Child("effect"), string(toleration.Effect), "must be NoSchedule, PreferNoSchedule or NoExecute")
		}
	}
}

func (f *findings) checkAffinity(path *field.Path, affinity *corev1.Affinity) {
	const required = "requiredDuringSchedulingIgnoredDuringExecution"
	if nodes := affinity.NodeAffinity; nodes != nil && nodes.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		if _, err := nodeaffinity.NewNodeSelector(nodes.RequiredDuringSchedulingIgnoredDuringExecution); err != nil {
			f.refuse(path.Child("nodeAffinity", required), "%v", err)
		}
	}
	if near := affinity.PodAffinity; near != nil {
		f.checkPodAffinityTerms(path.Child("podAffinity", required), near.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if apart := affinity.PodAntiAffinity; apart != nil {
		f.checkPodAffinityTerms(path.Child("podAntiAffinity", required), apart.RequiredDuringSchedulingIgnoredDuringExecution)
	}
}

func (f *findings) checkPodAffinityTerms(list *field.Path, terms []corev1.PodAffinityTerm) {
	for i, term := range terms {
		path := list.Index(i)
		f.check(path.Child("topologyKey"), term.TopologyKey, validation.IsQualifiedName(term.TopologyKey))
		options := metavalidation.LabelSelectorValidationOptions{}
		for _, err := range metavalidation.ValidateLabelSelector(term.LabelSelector, options, path.Child("labelSelector")) {
			f.add(err)
		}
	}
}

func (f *findings) checkHostAliases(list *field.Path, aliases []corev1.HostAlias) {
	for i, alias := range aliases {
		if netutils.ParseIPSloppy(alias.IP) == nil {
			f.invalid(list.Index(i).Child("ip"), alias.IP, "must be an IP address")
		}
		for j, name := range alias.Hostnames {
			f.checkName(list.Index(i).Child("hostnames").Index(j), name)
		}
	}
}
