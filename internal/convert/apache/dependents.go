package apache

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/stoker-operator/stoker/api/stoker"
)

func (c *converter) convertConfigMaps() {
	for i, entry := range c.spec.ConfigMapSpecs {
		if entry.Name == "" {
			c.errs = append(c.errs, field.Required(specPath.Child("configMapSpecs").Index(i).Child("name"), ""))
		}
		c.AddDependent(corev1.SchemeGroupVersion.WithKind("ConfigMap"), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: entry.Name, Labels: entry.Labels, Annotations: entry.Annotations},
			Data:       entry.Data,
		})
	}
}

// convertExposure keeps the Services, Ingresses and routes as objects of their own, since driverIngressOptions cannot say as much.
func (c *converter) convertExposure() {
	for i, entry := range c.spec.Ingresses {
		if c.addService(specPath.Child("driverServiceIngressList").Index(i), entry.driverService) {
			c.addIngress(entry)
		}
	}
	for i, entry := range c.spec.HTTPRoutes {
		if path := specPath.Child("driverHttpRouteList").Index(i); c.addService(path, entry.driverService) {
			c.addRoute(path.Child("httpRouteSpec"), "HTTPRoute", &route{ObjectMeta: entry.Metadata, Spec: entry.Spec}, entry.driverService)
		}
	}
	for i, entry := range c.spec.GRPCRoutes {
		if path := specPath.Child("driverGrpcRouteList").Index(i); c.addService(path, entry.driverService) {
			c.addRoute(path.Child("grpcRouteSpec"), "GRPCRoute", &route{ObjectMeta: entry.Metadata, Spec: entry.Spec}, entry.driverService)
		}
	}
}

// addService reports whether the entry is sound, so that an Ingress or a route can point at its first port.
func (c *converter) addService(path *field.Path, entry driverService) bool {
	name, namePath := entry.ServiceMetadata.Name, path.Child("serviceMetadata", "name")
	var err *field.Error
	switch {
	case len(validation.IsDNS1123Label(name)) > 0:
		err = field.Invalid(namePath, name, "must be a Service's name: at most 63 lower-case letters, digits and '-'")
	case len(entry.ServiceSpec.Ports) == 0:
		err = field.Required(path.Child("serviceSpec", "ports"), "")
	case len(entry.ServiceSpec.Selector) == 0 && c.Application.Name == "":
		err = field.Required(field.NewPath("metadata", "name"), path.String()+" selects the driver by it")
	}
	if err != nil {
		c.errs = append(c.errs, err)
		return false
	}
	service := &corev1.Service{ObjectMeta: entry.ServiceMetadata, Spec: entry.ServiceSpec}
	if len(service.Spec.Selector) == 0 {
		service.Spec.Selector = map[string]string{stoker.AppNameLabel: c.Application.Name, stoker.RoleLabel: stoker.RoleDriver}
	}
	c.AddDependent(corev1.SchemeGroupVersion.WithKind("Service"), service)
	return true
}

func (c *converter) addIngress(entry ingressEntry) {
	if entry.Metadata == nil && entry.Spec == nil {
		return
	}
	ingress := &networkingv1.Ingress{
		ObjectMeta: ptr.Deref(entry.Metadata, metav1.ObjectMeta{}),
		Spec:       ptr.Deref(entry.Spec, networkingv1.IngressSpec{}),
	}
	ingress.Name = cmp.Or(ingress.Name, entry.ServiceMetadata.Name)
	if len(ingress.Spec.Rules) == 0 {
		backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
			Name: entry.ServiceMetadata.Name, Port: networkingv1.ServiceBackendPort{Number: entry.ServiceSpec.Ports[0].Port},
		}}
		ingress.Spec.Rules = []networkingv1.IngressRule{{IngressRuleValue: networkingv1.IngressRuleValue{
			HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{
				{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: backend},
			}},
		}}}
	}
	c.AddDependent(networkingv1.SchemeGroupVersion.WithKind("Ingress"), ingress)
}

func (c *converter) addRoute(path *field.Path, kind string, r *route, service driverService) {
	if len(r.Spec.ParentRefs) == 0 {
		c.errs = append(c.errs, field.Required(path.Child("parentRefs"), "name the Gateway"))
	}
	r.Name = cmp.Or(r.Name, service.ServiceMetadata.Name)
	if len(r.Spec.Rules) == 0 {
		// The name has been checked, so Go quotes it as JSON does.
		r.Spec.Rules = []json.RawMessage{
			fmt.Appendf(nil, `{"backendRefs": [{"name": %q, "port": %d}]}`, service.ServiceMetadata.Name,
				service.ServiceSpec.Ports[0].Port),
		}
	}
	c.AddDependent(schema.GroupVersionKind{Group: "gateway.networking.k8s.io", Version: "v1", Kind: kind}, r)
}
