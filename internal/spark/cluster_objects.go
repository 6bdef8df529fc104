package spark

import (
	"cmp"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
)

// service returns a daemon's Service, and its number for each of the daemon's ports.
func (c *clusterResolver) service(d *daemon) (*corev1.Service, map[string]int32) {
	service := &corev1.Service{ObjectMeta: c.roleMeta(d, "-svc", d.root.Child("serviceMetadata"), d.given.ServiceMetadata)}
	spec, path := &service.Spec, d.root.Child("serviceSpec")
	c.decode(path, d.given.ServiceSpec, spec)
	spec.Selector = merged(spec.Selector, c.selector(d))
	if spec.Type == "" || spec.Type == corev1.ServiceTypeClusterIP {
		spec.ClusterIP = cmp.Or(spec.ClusterIP, corev1.ClusterIPNone)
	}
	// A failed lookup is cached, which would keep workers from a master that has just come up.
	spec.PublishNotReadyAddresses = true

	numbers := map[string]int32{}
	for _, port := range d.ports {
		numbers[port.name] = c.exposePort(spec, path, port.name, port.appProtocol, port.number)
		if spec.ClusterIP == corev1.ClusterIPNone {
			// A headless Service maps no ports.
			numbers[port.name] = port.number
		}
	}
	return service, numbers
}

// networkPolicy admits the cluster's own pods and the namespace's drivers. Whoever reaches the master's
// other ports can run code on the workers, so only its UI is open to all.
func (c *clusterResolver) networkPolicy(d *daemon) *networkingv1.NetworkPolicy {
	rules := []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{
		{PodSelector: &metav1.LabelSelector{MatchLabels: map[string]string{apachev1.NameLabel: c.cluster.Name}}},
		{PodSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
			Key: stoker.RoleLabel, Operator: metav1.LabelSelectorOpIn, Values: []string{stoker.RoleDriver, v1alpha1.RoleServer},
		}}}},
	}}}
	if d == c.master {
		rules = append(rules, networkingv1.NetworkPolicyIngressRule{Ports: []networkingv1.NetworkPolicyPort{{
			Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(d.ports[0].number)),
		}}})
	}
	return &networkingv1.NetworkPolicy{
		ObjectMeta: c.childMeta(c.cluster.Name+"-"+d.name, nil, nil),
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: c.selector(d)},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress:     rules,
		},
	}
}

func (c *clusterResolver) autoscaler() []client.Object {
	bounds, given := c.result.Workers, c.cluster.Spec.WorkerSpec.HorizontalPodAutoscalerSpec
	path := c.worker.root.Child("horizontalPodAutoscalerSpec")
	if bounds.Min >= bounds.Max {
		if given != nil {
			c.warn(path, "is ignored, because the number of workers is fixed")
		}
		return nil
	}
	autoscaler := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: c.childMeta(c.result.Worker.Name+"-hpa", nil, nil)}
	spec := &autoscaler.Spec
	if given == nil {
		*spec = defaultAutoscaling()
	}
	c.decode(path, given, spec)
	if (spec.MinReplicas != nil && *spec.MinReplicas != bounds.Min) || (spec.MaxReplicas != 0 && spec.MaxReplicas != bounds.Max) {
		c.warn(path, "has its minReplicas and maxReplicas overridden by spec.clusterTolerations.instanceConfig")
	}
	spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: c.result.Worker.Name}
	spec.MinReplicas, spec.MaxReplicas = &bounds.Min, bounds.Max
	return []client.Object{autoscaler}
}

// defaultAutoscaling adds a worker a minute while they are busy, and removes one in ten, since each takes shuffle data with it.
func defaultAutoscaling() autoscalingv2.HorizontalPodAutoscalerSpec {
	onePodEvery := func(seconds int32) *autoscalingv2.HPAScalingRules {
		return &autoscalingv2.HPAScalingRules{Policies: []autoscalingv2.HPAScalingPolicy{
			{Type: autoscalingv2.PodsScalingPolicy, Value: 1, PeriodSeconds: seconds},
		}}
	}
	return autoscalingv2.HorizontalPodAutoscalerSpec{
		Metrics: []autoscalingv2.MetricSpec{{
			Type: autoscalingv2.ContainerResourceMetricSourceType,
			ContainerResource: &autoscalingv2.ContainerResourceMetricSource{
				Name: corev1.ResourceCPU, Container: apachev1.RoleWorker,
				Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(30))},
			},
		}},
		Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: onePodEvery(60), ScaleDown: onePodEvery(600)},
	}
}

// disruptionBudget keeps one worker through node drains. Over a single worker it would block them for good.
func (c *clusterResolver) disruptionBudget() []client.Object {
	if c.result.Workers.Floor < 2 {
		return nil
	}
	return []client.Object{&policyv1.PodDisruptionBudget{
		ObjectMeta: c.childMeta(c.result.Worker.Name+"-pdb", nil, nil),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:                   &metav1.LabelSelector{MatchLabels: c.selector(c.worker)},
			MinAvailable:               new(intstr.FromInt32(1)),
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}}
}
