package spark

import (
	"flag"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/stoker-operator/stoker/internal/flags"
)

// Options are the operator's flags that shape what is rendered.
type Options struct {
	EnableUIService    bool
	IngressURLFormat   string
	IngressClassName   string
	IngressTLS         []networkingv1.IngressTLS
	IngressAnnotations map[string]string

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
	fs.BoolVar(&o.EnableDriverPDB, "enable-driver-pdb", false, "Honour spec.driverPodDisruptionBudget.")
	fs.BoolVar(&o.EnableBatchScheduler, "enable-batch-scheduler", false, "Integrate with Volcano, YuniKorn and scheduler-plugins.")
	fs.Func("kube-scheduler-names", "Comma-separated `names` of the schedulers that run scheduler-plugins.",
		flags.List(&o.KubeSchedulerNames))
	fs.StringVar(&o.DefaultBatchScheduler, "default-batch-scheduler", "", "Batch scheduler of applications that name none.")
}
