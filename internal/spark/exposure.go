package spark

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

func (r *resolver) resolveExposure(uiPort int32) {
	r.exposeUI(uiPort)
	r.exposeDriverPorts()
	r.protectDriver()
}

func (r *resolver) driverSelector() map[string]string {
	return map[string]string{stoker.AppNameLabel: r.meta.Name, stoker.RoleLabel: stoker.RoleDriver}
}

func (r *resolver) exposeUI(target int32) {
	ui, path := r.spec.SparkUIOptions, specPath.Child("sparkUIOptions")
	if !r.opts.EnableUIService || target == 0 {
		if ui != nil && !reflect.ValueOf(*ui).IsZero() {
			r.warn(path, "is ignored: a UI Service needs the operator's --enable-ui-service and a fixed spark.ui.port")
		}
		return
	}
	port := int32(4040)
	if ui == nil {
		ui, port = &v1beta2.SparkUIConfiguration{}, target
	}
	exposed := v1beta2.DriverIngressConfiguration{
		ServicePort:        cmp.Or(ui.ServicePort, &port),
		ServicePortName:    new(cmp.Or(text(ui.ServicePortName), "spark-driver-ui-port")),
		ServiceType:        ui.ServiceType,
		ServiceAnnotations: ui.ServiceAnnotations,
		ServiceLabels:      ui.ServiceLabels,
		IngressAnnotations: ui.IngressAnnotations,
		IngressTLS:         ui.IngressTLS,
	}
	service := r.addService(path, serviceName(r.meta.Name, "ui-svc"), exposed, target)
	r.plan.ui = v1beta2.DriverInfo{WebUIServiceName: service.Name, WebUIPort: *exposed.ServicePort}
	r.routeUI(path, service)

	if r.opts.IngressURLFormat == "" {
		if len(ui.IngressAnnotations) > 0 {
			r.warn(path.Child("ingressAnnotations"), "is ignored: the operator runs without --ingress-url-format")
		}
		if len(ui.IngressTLS) > 0 {
			r.warn(path.Child("ingressTLS"), "is ignored: the operator runs without --ingress-url-format")
		}
		return
	}
	address, err := urlFrom(r.opts.IngressURLFormat, r.placeholders())
	if err != nil {
		// Only warn: the job can run without its Ingress, and its author cannot fix the operator's flag.
		r.warn(path, "the UI gets no Ingress, because the operator's --ingress-url-format %v", err)
		return
	}
	name := serviceName(r.meta.Name, "ui-ingress")
	r.addIngress(path, name, exposed, service, address)
	r.plan.ui.WebUIIngressName, r.plan.ui.WebUIIngressAddress = name, address.String()
	if base := strings.TrimSuffix(address.Path, "/"); base != "" {
		r.conf.setDefault("spark.ui.proxyBase", base)
		r.conf.setDefault("spark.ui.proxyRedirectUri", "/")
	}
}

func (r *resolver) exposeDriverPorts() {
	ports, addresses := map[int32]bool{}, map[string]bool{}
	for i, exposed := range r.spec.DriverIngressOptions {
		path := specPath.Child("driverIngressOptions").Index(i)
		if exposed.ServicePort == nil {
			r.require(path.Child("servicePort"), "give the driver's port to expose")
			continue
		}
		port := *exposed.ServicePort
		if ports[port] {
			r.invalid(path.Child("servicePort"), strconv.Itoa(int(port)), "an earlier entry exposes this port")
		}
		ports[port] = true
		service := r.addService(path, serviceName(r.meta.Name, fmt.Sprint("driver-", port)), exposed, port)

		format := strings.TrimSpace(exposed.IngressURLFormat)
		if format == "" {
			r.warn(path.Child("ingressURLFormat"), "is not set, so the port gets a Service but no Ingress")
			continue
		}
		address, err := urlFrom(format, r.placeholders())
		if err != nil {
			r.invalid(path.Child("ingressURLFormat"), format, "%v", err)
			continue
		}
		if addresses[address.String()] {
			r.invalid(path.Child("ingressURLFormat"), format, "an earlier entry has this URL")
		}
		addresses[address.String()] = true
		r.addIngress(path, serviceName(r.meta.Name, fmt.Sprint("ing-", port)), exposed, service, address)
	}
}

func (r *resolver) addService(path *field.Path, name string, exposed v1beta2.DriverIngressConfiguration, target int32) *corev1.Service {
	port, portName := *exposed.ServicePort, text(exposed.ServicePortName)
	r.check(path.Child("servicePort"), strconv.Itoa(int(port)), validation.IsValidPortNum(int(port)))
	if portName != "" {
		r.check(path.Child("servicePortName"), portName, validation.IsDNS1123Label(portName))
	}
	kind := pick(r.findings, path.Child("serviceType"), text((*string)(exposed.ServiceType)),
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer)
	service := &corev1.Service{
		ObjectMeta: r.childMeta(name,
			r.labels(isReservedLabel, entriesOf(exposed.ServiceLabels, path.Child("serviceLabels"))),
			r.annotations(entriesOf(exposed.ServiceAnnotations, path.Child("serviceAnnotations")))),
		Spec: corev1.ServiceSpec{
			Type:     cmp.Or(kind, corev1.ServiceTypeClusterIP),
			Selector: r.driverSelector(),
			Ports:    []corev1.ServicePort{servicePort(portName, port, target)},
		},
	}
	r.plan.after = append(r.plan.after, service)
	return service
}

func (r *resolver) addIngress(
	path *field.Path, name string, exposed v1beta2.DriverIngressConfiguration, service *corev1.Service, address *url.URL,
) {
	annotations := r.opts.IngressAnnotations
	if len(exposed.IngressAnnotations) > 0 {
		annotations = r.annotations(entriesOf(exposed.IngressAnnotations, path.Child("ingressAnnotations")))
	}
	route := address.Path
	if base := strings.TrimSuffix(route, "/"); base != "" {
		// The driver serves from its root, so the prefix has to be cut off.
		route = base + "(/|$)(.*)"
		annotations = merged(annotations, map[string]string{"nginx.ingress.kubernetes.io/rewrite-target": "/$2"})
	}
	ingress := &networkingv1.Ingress{
		ObjectMeta: r.childMeta(name, nil, annotations),
		Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{
			Host: address.Hostname(),
			IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
				Path:     route,
				PathType: new(networkingv1.PathTypeImplementationSpecific),
				Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
					Name: service.Name, Port: networkingv1.ServiceBackendPort{Number: *exposed.ServicePort},
				}},
			}}}},
		}}},
	}
	if r.opts.IngressClassName != "" {
		ingress.Spec.IngressClassName = new(r.opts.IngressClassName)
	}
	certificates := exposed.IngressTLS
	if len(certificates) == 0 {
		certificates = r.opts.IngressTLS
	}
	for _, certificate := range certificates {
		filled := networkingv1.IngressTLS{SecretName: certificate.SecretName}
		for _, host := range certificate.Hosts {
			filled.Hosts = append(filled.Hosts, r.placeholders().fill(host))
		}
		ingress.Spec.TLS = append(ingress.Spec.TLS, filled)
	}
	r.plan.after = append(r.plan.after, ingress)
}

func (r *resolver) protectDriver() {
	if wanted := r.spec.DriverPodDisruptionBudget; wanted == nil || !*wanted {
		return
	}
	if !r.opts.EnableDriverPDB {
		r.warn(specPath.Child("driverPodDisruptionBudget"), "is ignored: the operator runs without --enable-driver-pdb")
		return
	}
	r.plan.after = append(r.plan.after, &policyv1.PodDisruptionBudget{
		ObjectMeta: r.childMeta(r.driverPodName(), nil, nil),
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)),
			Selector:     &metav1.LabelSelector{MatchLabels: r.driverSelector()},
		},
	})
}
