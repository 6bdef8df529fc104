package spark

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// exposePort adds one of Spark's ports to a Service, and returns the Service's port number. If one of the user's
// ports matches it by name, port or targetPort, that entry is used instead.
func (f *findings) exposePort(spec *corev1.ServiceSpec, path *field.Path, name, appProtocol string, target int32) int32 {
	for i := range spec.Ports {
		port := &spec.Ports[i]
		f.check(path.Child("ports").Index(i).Child("port"), strconv.Itoa(int(port.Port)), validation.IsValidPortNum(int(port.Port)))
		// A Service with several ports must name them all.
		if port.Name == "" {
			port.Name = "port-" + strconv.Itoa(int(port.Port))
		}
	}
	at := slices.IndexFunc(spec.Ports, func(p corev1.ServicePort) bool {
		return p.Name == name || p.TargetPort == intstr.FromInt32(target)
	})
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

// addTCPProbes makes a container ready once it listens, unless the user has probes of their own.
func addTCPProbes(container *corev1.Container, port int32) {
	listens := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}
	if container.StartupProbe == nil {
		// Ten minutes, since a server may first have packages to download.
		container.StartupProbe = &corev1.Probe{ProbeHandler: listens, PeriodSeconds: 2, FailureThreshold: 300}
	}
	if container.ReadinessProbe == nil {
		container.ReadinessProbe = &corev1.Probe{
			ProbeHandler: *listens.DeepCopy(), PeriodSeconds: 5, TimeoutSeconds: 3, FailureThreshold: 6,
		}
	}
}
