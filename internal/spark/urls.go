package spark

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

var urlPlaceholder = regexp.MustCompile(`\{\{\s*\$(appName|appNamespace|appId)\s*\}\}`)

// placeholders are the values that a URL format may use.
type placeholders struct{ name, namespace, applicationID string }

func (p placeholders) fill(format string) string {
	values := map[string]string{"appName": p.name, "appNamespace": p.namespace, "appId": p.applicationID}
	return urlPlaceholder.ReplaceAllStringFunc(format, func(placeholder string) string {
		return values[urlPlaceholder.FindStringSubmatch(placeholder)[1]]
	})
}

func (r *resolver) placeholders() placeholders {
	return placeholders{name: r.meta.Name, namespace: r.meta.Namespace, applicationID: r.plan.ApplicationID}
}

func urlFrom(format string, values placeholders) (*url.URL, error) {
	filled := values.fill(format)
	if !strings.Contains(filled, "://") {
		filled = "http://" + filled
	}
	address, err := url.Parse(filled)
	if err != nil || strings.Contains(filled, "{{") {
		return nil, fmt.Errorf(
			"must be a URL, in which only {{$appName}}, {{$appNamespace}} and {{$appId}} are replaced, but gives %q", filled)
	}
	address.Host = strings.ToLower(address.Host)
	if host := address.Hostname(); host != "" && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) > 0 {
		return nil, fmt.Errorf("must have a DNS name as its host, but gives %q", host)
	}
	return address, nil
}

// checkOwnURL refuses a format that gives two resources the same address, at which one tenant would get another's requests.
func checkOwnURL(format string, values placeholders, part func(*url.URL) string) error {
	address, err := urlFrom(format, values)
	if err != nil {
		return err
	}
	has := func(value string) bool { return value != "" && strings.Contains(part(address), value) }
	if !has(values.applicationID) && (!has(values.name) || !has(values.namespace)) {
		return errors.New("must give each resource an address of its own, such as with {{$appName}} and {{$appNamespace}}")
	}
	return nil
}

// HistoryURL is where the history server shows an attempt, or "".
func (o Options) HistoryURL(name, namespace, applicationID string) string {
	if o.HistoryURLFormat == "" || applicationID == "" {
		return ""
	}
	// The ID comes from a label of the driver, so it needs no escaping.
	address, err := urlFrom(o.HistoryURLFormat, placeholders{name: name, namespace: namespace, applicationID: applicationID})
	if err != nil {
		return ""
	}
	return address.String()
}
