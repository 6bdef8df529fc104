package spark

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/stoker-operator/stoker/api/stoker"
)

// The kinds of the Gateway API that Stoker creates. Their CRDs may be absent.
var (
	HTTPRouteKind = schema.GroupVersion(gatewayv1.GroupVersion).WithKind("HTTPRoute")
	GRPCRouteKind = schema.GroupVersion(gatewayv1.GroupVersion).WithKind("GRPCRoute")
)

func (o Options) routeSpec() gatewayv1.CommonRouteSpec {
	return gatewayv1.CommonRouteSpec{ParentRefs: []gatewayv1.ParentReference{*o.Gateway.DeepCopy()}}
}

func backend(service *corev1.Service, port int32) gatewayv1.BackendRef {
	return gatewayv1.BackendRef{BackendObjectReference: gatewayv1.BackendObjectReference{
		Name: gatewayv1.ObjectName(service.Name), Port: &port,
	}}
}

// routeUI adds the HTTPRoute of the UI. A flag that does not work for this name is only warned of: the job can run without it.
func (r *resolver) routeUI(path *field.Path, service *corev1.Service) {
	if r.opts.Gateway == nil || r.opts.UIRouteURLFormat == "" {
		return
	}
	address, err := urlFrom(r.opts.UIRouteURLFormat, r.placeholders())
	if err != nil {
		r.warn(path, "the UI gets no HTTPRoute, because the operator's --ui-route-url-format %v", err)
		return
	}
	rule := gatewayv1.HTTPRouteRule{BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: backend(service, r.plan.ui.WebUIPort)}}}
	if base := strings.TrimSuffix(address.Path, "/"); base != "" {
		rule.Matches = []gatewayv1.HTTPRouteMatch{{Path: &gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchPathPrefix), Value: &base}}}
		// The driver serves from its root. It takes the prefix of its links from this header, so that, unlike with
		// spark.ui.proxyBase, they also work through a forwarded port.
		rule.Filters = []gatewayv1.HTTPRouteFilter{
			{Type: gatewayv1.HTTPRouteFilterURLRewrite, URLRewrite: &gatewayv1.HTTPURLRewriteFilter{
				Path: &gatewayv1.HTTPPathModifier{Type: gatewayv1.PrefixMatchHTTPPathModifier, ReplacePrefixMatch: new("/")},
			}},
			{Type: gatewayv1.HTTPRouteFilterRequestHeaderModifier, RequestHeaderModifier: &gatewayv1.HTTPHeaderFilter{
				Set: []gatewayv1.HTTPHeader{{Name: "X-Forwarded-Context", Value: base}},
			}},
		}
		r.conf.setDefault("spark.ui.proxyRedirectUri", "/")
	}
	route := &gatewayv1.HTTPRoute{
		ObjectMeta: r.childMeta(serviceName(r.meta.Name, "ui-route"), nil, nil),
		Spec:       gatewayv1.HTTPRouteSpec{CommonRouteSpec: r.opts.routeSpec(), Rules: []gatewayv1.HTTPRouteRule{rule}},
	}
	if host := address.Hostname(); host != "" {
		route.Spec.Hostnames = []gatewayv1.Hostname{gatewayv1.Hostname(host)}
	}
	r.plan.after = append(r.plan.after, route)
	r.plan.ui.WebUIRouteName, r.plan.ui.WebUIIngressAddress = route.Name, address.String()
}

// Route returns the GRPCRoute in front of the server's Service, or nil if the options ask for none.
func (p *ConnectPlan) Route(name string, o Options) (*gatewayv1.GRPCRoute, error) {
	if o.Gateway == nil || o.ConnectRouteHostFormat == "" {
		return nil, nil
	}
	address, err := urlFrom(o.ConnectRouteHostFormat, placeholders{name: name, namespace: p.Service.Namespace})
	if err != nil {
		return nil, fmt.Errorf("the operator's --connect-route-host-format %w", err)
	}
	return &gatewayv1.GRPCRoute{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: p.Service.Namespace, Name: ConnectRouteName(name), OwnerReferences: p.Service.OwnerReferences,
			Labels: map[string]string{stoker.CreatedLabel: p.Service.Labels[stoker.CreatedLabel]},
		},
		Spec: gatewayv1.GRPCRouteSpec{
			CommonRouteSpec: o.routeSpec(),
			Hostnames:       []gatewayv1.Hostname{gatewayv1.Hostname(address.Hostname())},
			Rules:           []gatewayv1.GRPCRouteRule{{BackendRefs: []gatewayv1.GRPCBackendRef{{BackendRef: backend(p.Service, p.Port)}}}},
		},
	}, nil
}

// ConnectRouteName is the name of a server's GRPCRoute.
func ConnectRouteName(name string) string { return name + "-route" }
