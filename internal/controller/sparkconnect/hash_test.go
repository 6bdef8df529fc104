package sparkconnect

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/api/v1alpha1"
	"github.com/stoker-operator/stoker/internal/spark"
)

// The hash is stored in users' clusters. If it changes, an edit that is made during an upgrade restarts the server needlessly.
func TestHashIsThatOfTheFirstRelease(t *testing.T) {
	var connect v1alpha1.SparkConnect
	if err := yaml.UnmarshalStrict([]byte(`
metadata: {name: sql, namespace: etl, uid: 5d0c7e0a-52f5-4f0e-9c58-0d1f6a3b7c11}
spec:
  sparkVersion: 4.1.2
  image: example.com/spark:4.1
  sparkConf: {spark.sql.ansi.enabled: "false"}
  server: {cores: 2, memory: 2g, template: {spec: {nodeSelector: {pool: steady}}}, service: {metadata: {name: front}}}
  executor: {instances: 3, minInstances: 1, memory: 4g}
  suspend: false
`), &connect); err != nil {
		t.Fatal(err)
	}
	plan, problems := (&server{connect: &connect}).Resolve(spark.Run{Queued: true})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	if want := "78183b8038ba12ba"; plan.Hash.Latest() != want {
		t.Errorf("got %s, want %s", plan.Hash.Latest(), want)
	}
}
