package redact

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/api/v1beta2"
)

func redactorOf[Spec any](t *testing.T, document string) *Redactor {
	t.Helper()
	var spec Spec
	NewWithT(t).Expect(yaml.Unmarshal([]byte(document), &spec)).To(Succeed())
	return New(&spec)
}

func TestEveryContainerOfEveryKindIsScanned(t *testing.T) {
	application, connect := redactorOf[v1beta2.SparkApplicationSpec], redactorOf[v1alpha1.SparkConnectSpec]
	cluster := redactorOf[apachev1.SparkClusterSpec]
	places := []struct {
		redactor func(*testing.T, string) *Redactor
		spec     string
	}{
		{application, `driver: {sidecars: [%s]}`},
		{application, `executor: {initContainers: [%s]}`},
		{application, `driver: {template: {spec: {initContainers: [%s]}}}`},
		{application, `executor: {template: {spec: {containers: [%s]}}}`},
		{connect, `server: {template: {spec: {containers: [%s]}}}`},
		{connect, `executor: {template: {spec: {initContainers: [%s]}}}`},
		{cluster, `masterSpec: {statefulSetSpec: {template: {spec: {containers: [%s]}}}}`},
		{cluster, `workerSpec: {statefulSetSpec: {template: {spec: {initContainers: [%s]}}}}`},
	}
	for _, container := range []string{
		`{env: [{name: TOKEN, value: swordfish}, {name: MODE, value: harmless}]}`,
		`{args: [--password=swordfish, --mode=harmless]}`,
		`{args: [--password, swordfish, --mode, harmless]}`,
		`{lifecycle: {postStart: {exec: {command: [curl, "https://bob:swordfish@harmless"]}}}}`,
		`{readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: X-Api-Key, value: swordfish}]}}}`,
	} {
		for _, place := range places {
			spec := fmt.Sprintf(place.spec, container)
			NewWithT(t).Expect(place.redactor(t, spec).Text("swordfish harmless")).To(Equal(Placeholder+" harmless"), spec)
		}
	}
}

func TestOnlyTheLongestSecretsAreKept(t *testing.T) {
	arguments := []string{"--password=shortest"}
	for i := range maxSecrets {
		arguments = append(arguments, fmt.Sprintf("--password=value-%05d", i))
	}
	NewWithT(t).Expect(New(arguments).Text("value-09999 shortest")).To(Equal(Placeholder + " shortest"))
}

func TestAnUnreadableSpecRedactsEverything(t *testing.T) {
	NewWithT(t).Expect(New(stoker.PodTemplate{Raw: []byte("{")}).Text("swordfish")).To(Equal(Placeholder))
}
