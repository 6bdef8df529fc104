package spark

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
)

// This file holds what a Spark Connect server and a standalone cluster have in common: users give them
// partial Kubernetes objects, and size their JVMs from the pod and not the pod from the JVM.

// decode fills target from a schemaless field, and reports what does not fit.
func (f *findings) decode(path *field.Path, object *stoker.Object, target any) {
	report := object.Decode(target)
	f.refuseBadValues(path, report.BadValues)
	for _, unknown := range report.UnknownFields {
		f.warn(path.Child(unknown), "is ignored: there is no such field")
	}
}

// exposePort makes a Service lead to one of Spark's ports, keeping the ports that the user listed, and returns
// the Service's number for it. An entry with Spark's name or number stands for Spark's.
func (f *findings) exposePort(spec *corev1.ServiceSpec, path *field.Path, name, appProtocol string, target int32) int32 {
	for i := range spec.Ports {
		port := &spec.Ports[i]
		f.check(path.Child("ports").Index(i).Child("port"), strconv.Itoa(int(port.Port)), validation.IsValidPortNum(int(port.Port)))
		// A Service with several ports must name them all.
		if port.Name == "" {
			port.Name = "port-" + strconv.Itoa(int(port.Port))
		}
	}
	at := slices.IndexFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.Name == name || p.TargetPort == intstr.FromInt32(target) })
	if at < 0 {
		at = slices.IndexFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.Port == target })
	}
	if at < 0 {
		at, spec.Ports = len(spec.Ports), append(spec.Ports, servicePort(name, target, target))
	}
	port := &spec.Ports[at]
	if port.TargetPort == (intstr.IntOrString{}) {
		port.TargetPort = intstr.FromInt32(target)
	}
	if port.AppProtocol == nil {
		port.AppProtocol = &appProtocol
	}
	return port.Port
}

// probeListening makes a container ready once it listens, unless the user has probes of their own.
func probeListening(container *corev1.Container, port int32) {
	listens := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}
	if container.StartupProbe == nil {
		// Ten minutes, since a server may first have packages to download.
		container.StartupProbe = &corev1.Probe{ProbeHandler: listens, PeriodSeconds: 2, FailureThreshold: 300}
	}
	if container.ReadinessProbe == nil {
		container.ReadinessProbe = &corev1.Probe{ProbeHandler: *listens.DeepCopy(), PeriodSeconds: 5, TimeoutSeconds: 3, FailureThreshold: 6}
	}
}

// requested is what a container will request of a resource: the API server defaults that to the limit.
func requested(resources corev1.ResourceRequirements, name corev1.ResourceName) (resource.Quantity, bool) {
	if request, given := resources.Requests[name]; given {
		return request, true
	}
	limit, given := resources.Limits[name]
	return limit, given
}

func mebibytes(quantity resource.Quantity) int64 {
	if quantity.Cmp(sizeQuantity(maxSize)) > 0 {
		return maxSize
	}
	return quantity.Value() / mebibyte
}

// heapWithin is the largest heap that fits in so many MiB together with Spark's default overhead.
func heapWithin(total int64) int64 { return min(total-minOverhead, total*10/11) }
