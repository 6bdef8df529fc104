package spark

import (
	"flag"
	"io"
	"testing"

	. "github.com/onsi/gomega"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

func optionsFrom(args ...string) (Options, error) {
	var options Options
	fs := flag.NewFlagSet("", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	options.BindFlags(fs)
	if err := fs.Parse(args); err != nil {
		return options, err
	}
	return options, options.Validate()
}

func TestTheUIRouteCutsOffItsPrefixAndTellsSpark(t *testing.T) {
	options, err := optionsFrom("--gateway=gateways/public/https", "--ui-route-url-format=example.com:8080/{{$appNamespace}}/{{$appName}}/")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	l := launchOf(t, application(t), options, Run{})
	equalYAML(t, "route", child[*gatewayv1.HTTPRoute](t, l, "pi-ui-route").Spec, `{
		parentRefs: [{namespace: gateways, name: public, sectionName: https}], hostnames: [example.com], rules: [{
			matches: [{path: {type: PathPrefix, value: /jobs/pi}}], backendRefs: [{name: pi-ui-svc, port: 4040}], filters: [
				{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}},
				{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Forwarded-Context, value: /jobs/pi}]}}]}]}`)
	equal(t, "address", l.objects.UI.WebUIIngressAddress, "http://example.com:8080/jobs/pi/")

	options.UIRouteURLFormat = "{{$appId}}.example.com"
	route := child[*gatewayv1.HTTPRoute](t, launchOf(t, application(t), options, Run{}), "pi-ui-route")
	equalYAML(t, "rules", route.Spec.Rules, `[{backendRefs: [{name: pi-ui-svc, port: 4040}]}]`)
}

func TestAFormatThatCannotWorkNamesItsFlag(t *testing.T) {
	for argument, want := range map[string]string{
		"--gateway=public": "namespace/name",
		"--ui-route-url-format=example.com/{{$appName}}":               "--ui-route-url-format must give each resource an address",
		"--ui-route-url-format=example.com/{{$appId}}":                 "--gateway must be set",
		"--connect-route-host-format=a/{{$appName}}/{{$appNamespace}}": "--connect-route-host-format must give each resource",
		"--history-url-format=example.com/{{$id}}":                     "--history-url-format must be a URL",
	} {
		_, err := optionsFrom(argument)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), argument)
	}
}
