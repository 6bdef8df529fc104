package spark

import (
	"errors"
	"flag"
	"fmt"
	"net/url"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/stoker-operator/stoker/internal/flags"
)

// Options are the operator's flags that shape what is rendered.
type Options struct {
	EnableUIService    bool
	IngressURLFormat   string
	IngressClassName   string
	IngressTLS         []networkingv1.IngressTLS
	IngressAnnotations map[string]string

	// Gateway is the parent of the routes, or nil.
	Gateway                *gatewayv1.ParentReference
	UIRouteURLFormat       string
	ConnectRouteHostFormat string
	HistoryURLFormat       string

	EnableDriverPDB bool

	EnableBatchScheduler  bool
	KubeSchedulerNames    []string
	DefaultBatchScheduler string

	// NoPodResize says that the cluster lacks the resize subresource of pods. It is discovered, and has no flag.
	NoPodResize bool
}

// BindFlags registers the flags, for the operator and for kubectl stoker render.
func (o *Options) BindFlags(fs *flag.FlagSet) {
	fs.BoolVar(&o.EnableUIService, "enable-ui-service", true, "Create a Service for each driver's UI.")
	fs.StringVar(&o.IngressURLFormat, "ingress-url-format", "",
		"URL of each driver's UI, with {{$appName}}, {{$appNamespace}} and {{$appId}}. If set, an Ingress is created.")
	fs.StringVar(&o.IngressClassName, "ingress-class-name", "", "Class of the Ingresses.")
	fs.Func("ingress-tls", "TLS settings of the Ingresses, as a `JSON` list.", flags.JSON(&o.IngressTLS))
	fs.Func("ingress-annotations", "Annotations of the Ingresses, as a `JSON` object.", flags.JSON(&o.IngressAnnotations))
	fs.Func("gateway", "The Gateway that routes attach to, as `namespace/name` or namespace/name/listener.", o.setGateway)
	fs.StringVar(&o.UIRouteURLFormat, "ui-route-url-format", "",
		"URL of each driver's UI, with {{$appName}}, {{$appNamespace}} and {{$appId}}. If set, an HTTPRoute is created.")
	fs.StringVar(&o.ConnectRouteHostFormat, "connect-route-host-format", "",
		"Host name of each Spark Connect server, with {{$appName}} and {{$appNamespace}}. If set, a GRPCRoute is created.")
	fs.StringVar(&o.HistoryURLFormat, "history-url-format", "",
		"URL of an attempt on your history server, with {{$appId}}. If set, status links each attempt to it.")
	fs.BoolVar(&o.EnableDriverPDB, "enable-driver-pdb", false, "Honour spec.driverPodDisruptionBudget.")
	fs.BoolVar(&o.EnableBatchScheduler, "enable-batch-scheduler", false, "Integrate with Volcano, YuniKorn and scheduler-plugins.")
	fs.Func("kube-scheduler-names", "Comma-separated `names` of the schedulers that run scheduler-plugins.",
		flags.List(&o.KubeSchedulerNames))
	fs.StringVar(&o.DefaultBatchScheduler, "default-batch-scheduler", "",
		"Batch scheduler of applications that name none. Needs --enable-batch-scheduler.")
}

func (o *Options) setGateway(value string) error {
	parts := strings.Split(value, "/")
	notAName := func(part string) bool { return len(validation.IsDNS1123Subdomain(part)) > 0 }
	if len(parts) < 2 || len(parts) > 3 || slices.ContainsFunc(parts, notAName) {
		return errors.New("must be namespace/name or namespace/name/listener")
	}
	o.Gateway = &gatewayv1.ParentReference{Namespace: new(gatewayv1.Namespace(parts[0])), Name: gatewayv1.ObjectName(parts[1])}
	if len(parts) == 3 {
		o.Gateway.SectionName = new(gatewayv1.SectionName(parts[2]))
	}
	return nil
}

// Validate names every flag of the routes and the history link whose value cannot work.
func (o *Options) Validate() error {
	var errs []error
	check := func(name, format string, values placeholders, part func(*url.URL) string) {
		if err := checkOwnURL(format, values, part); format != "" && err != nil {
			errs = append(errs, fmt.Errorf("--%s %w", name, err))
		}
	}
	resource := placeholders{name: "some-name", namespace: "some-namespace"}
	attempt := placeholders{name: resource.name, namespace: resource.namespace, applicationID: "some-id"}
	check("ui-route-url-format", o.UIRouteURLFormat, attempt, func(u *url.URL) string { return u.Host + u.Path })
	check("connect-route-host-format", o.ConnectRouteHostFormat, resource, (*url.URL).Hostname)
	check("history-url-format", o.HistoryURLFormat, attempt, (*url.URL).String)
	if o.Gateway == nil && o.UIRouteURLFormat+o.ConnectRouteHostFormat != "" {
		errs = append(errs, errors.New("--gateway must be set for --ui-route-url-format and --connect-route-host-format"))
	}
	return errors.Join(errs...)
}
