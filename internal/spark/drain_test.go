package spark

import (
	"strings"
	"testing"

	"github.com/stoker-operator/stoker/api/stoker"
)

func TestDraining(t *testing.T) {
	const (
		migrationKey = migrationPrefix + "enabled"
		rescanKey    = migrationPrefix + "replicationReattemptInterval"
		cleanUpKey   = migrationPrefix + "fallbackStorage.cleanUp"
		preStop      = `executor: {lifecycle: {preStop: {exec: {command: [flush, --all]}}}}`
	)
	tasksOnly := map[string]string{decommissionKey: "true", migrationKey: "-", rescanKey: "-"}
	for name, c := range map[string]struct {
		patch      string
		properties map[string]string
		// annotated: the grace period serves only the drain. byOption: the executors alone are told to drain.
		annotated, byOption bool
		warned              []string
	}{
		"by default": {annotated: true, properties: map[string]string{
			decommissionKey: "true", decommissionSignalKey: "TERM", decommissionScriptKey: "/bin/true", forceKillKey: "630s",
			migrationKey: "true", migrationPrefix + "shuffleBlocks.enabled": "true", migrationPrefix + "rddBlocks.enabled": "true",
			rescanKey: "1s", cleanUpKey: "-"}},
		"turned off": {patch: `sparkConf: {spark.decommission.enabled: "False"}, ` + preStop, properties: map[string]string{
			decommissionKey: "false", decommissionSignalKey: "-", decommissionScriptKey: "-", forceKillKey: "-", migrationKey: "-"}},
		"without executors": {patch: `driver: {kubernetesMaster: "local[2]"}`, properties: map[string]string{decommissionKey: "-"}},
		"a longer grace period": {patch: `executor: {terminationGracePeriodSeconds: 900}`, annotated: true,
			properties: map[string]string{forceKillKey: "1500s"}},
		"the longest grace period": {patch: `executor: {terminationGracePeriodSeconds: 9000000000000}`, annotated: true,
			properties: map[string]string{forceKillKey: "2147484247s"}},
		"the user's times": {annotated: true, properties: map[string]string{forceKillKey: "7s", rescanKey: "9s"},
			patch: `sparkConf: {` + forceKillKey + `: 7s, ` + rescanKey + `: 9s}`},

		"the user's script": {patch: `sparkConf: {spark.kubernetes.decommission.script: /opt/mine.sh}`,
			properties: map[string]string{decommissionScriptKey: "/opt/mine.sh", decommissionSignalKey: "-", migrationKey: "true"}},
		"the user's signal": {patch: `sparkConf: {spark.executor.decommission.signal: PWR}`,
			properties: map[string]string{decommissionScriptKey: "-", decommissionSignalKey: "PWR"}},
		"half of Stoker's pair": {patch: `sparkConf: {spark.kubernetes.decommission.script: /bin/true}`, annotated: true,
			properties: map[string]string{decommissionSignalKey: "TERM"}},

		"a preStop hook": {patch: preStop, byOption: true,
			properties: map[string]string{decommissionKey: "-", decommissionSignalKey: "TERM", migrationKey: "true"}},
		"a postStart hook in the template": {annotated: true, byOption: true, properties: map[string]string{decommissionKey: "-"},
			patch: `executor: {template: {spec: {containers: [{name: spark-kubernetes-executor,
				lifecycle: {postStart: {sleep: {seconds: 1}}}}]}}}`},
		"a hook and the user's key": {patch: `sparkConf: {spark.decommission.enabled: "true"}, ` + preStop, annotated: true,
			properties: map[string]string{decommissionKey: "true"}, warned: []string{"spec.executor.lifecycle.preStop"}},

		"a remote shuffle service": {annotated: true, properties: tasksOnly,
			patch: `sparkConf: {spark.shuffle.manager: org.apache.spark.shuffle.celeborn.SparkShuffleManager}`},
		"a shuffle plugin": {annotated: true, properties: tasksOnly,
			patch: `sparkConf: {spark.shuffle.sort.io.plugin.class: a.B}`},
		"an external shuffle service": {annotated: true, properties: tasksOnly,
			patch: `sparkConf: {spark.shuffle.service.enabled: "true"}`},
		"Spark's own shuffle, named": {annotated: true, properties: map[string]string{migrationKey: "true"},
			patch: `sparkConf: {spark.shuffle.manager: SORT}`},
		"a shuffle manager whose blocks can move": {annotated: true, properties: map[string]string{migrationKey: "true", rescanKey: "1s"},
			patch: `sparkConf: {spark.shuffle.manager: a.B, spark.storage.decommission.enabled: "true"}`},
		"a fallback path": {annotated: true, properties: map[string]string{cleanUpKey: "true"},
			patch: `sparkConf: {spark.storage.decommission.fallbackStorage.path: "s3a://bucket/drained/"}`},
	} {
		t.Run(name, func(t *testing.T) {
			app := application(t, c.patch)
			l := launchOf(t, app, Options{}, Run{Queued: true})
			l.hasProperties(t, c.properties)
			equal(t, "warnings", l.warnedPaths(), c.warned)
			equal(t, "annotated", l.template.Annotations[stoker.DrainsAnnotation] == "true", c.annotated)
			executor := l.template.Spec.Containers[0]
			equal(t, "told by an option", envValue(executor, envDecommission) == "-Dspark.decommission.enabled=true", c.byOption)
			if hooks := app.Spec.Executor.Lifecycle; hooks != nil {
				equal(t, "hooks", executor.Lifecycle, hooks)
			}
		})
	}
}

func TestWhenShuffleOutputOutlivesEveryExecutor(t *testing.T) {
	const path = fallbackPathKey + `: "s3a://bucket/drained/"`
	for conf, want := range map[string]bool{
		``:                           false,
		path:                         true,
		`spark.shuffle.manager: a.B`: true,
		path + `, ` + decommissionKey + `: "false"`:                      false,
		path + `, ` + migrationPrefix + `enabled: "false"`:               false,
		path + `, ` + migrationPrefix + `shuffleBlocks.enabled: "false"`: false,
	} {
		equal(t, conf, launchOf(t, application(t, `sparkConf: {`+conf+`}`), Options{}, Run{Queued: true}).KeepsShuffle, want)
	}
}

func TestConnectServersDrain(t *testing.T) {
	launch{Plan: connectPlan(t, ``).Plan}.hasProperties(t, map[string]string{decommissionKey: "true", migrationPrefix + "enabled": "true"})
}

func TestUnqueuedJobsKeepSparksDefaults(t *testing.T) {
	l := launched(t, `dynamicAllocation: {enabled: true}`)
	for key := range l.Properties {
		lower := strings.ToLower(key)
		if strings.Contains(lower, "decommission") || strings.Contains(lower, "timeout") || key == stageAttemptsKey {
			t.Errorf("%s is set", key)
		}
	}
	hooked := launched(t, `sparkConf: {spark.decommission.enabled: "true"},
		executor: {lifecycle: {preStop: {sleep: {seconds: 1}}, postStart: {sleep: {seconds: 1}}}}`)
	equal(t, "warnings", hooked.warnedPaths(), []string{"spec.executor.lifecycle.preStop", "spec.executor.lifecycle.postStart"})
}

func TestBadDrainingKeys(t *testing.T) {
	for key, value := range map[string]string{
		decommissionKey: "yes", migrationPrefix + "enabled": "on", migrationPrefix + "fallbackStorage.path": "s3a://bucket/drained",
	} {
		_, errs := Resolve(application(t, `sparkConf: {`+key+`: "`+value+`"}`), Options{}, Run{Queued: true})
		if len(errs) != 1 || errs[0].Field != "spec.sparkConf["+key+"]" {
			t.Errorf("%s=%s gave %v", key, value, errs)
		}
	}
}

func TestExecutorLoss(t *testing.T) {
	const idleKey, unlimited = dynamicPrefix + "shuffleTracking.timeout", "2147483647"
	for patch, want := range map[string]map[string]string{
		`executor: {instances: 3}`:                  {stageAttemptsKey: "20", idleKey: "-"},
		`executor: {instances: 3, minInstances: 1}`: {stageAttemptsKey: unlimited, idleKey: "-"},
		`dynamicAllocation: {enabled: true}`:        {stageAttemptsKey: unlimited, idleKey: "10min"},

		`dynamicAllocation: {enabled: true}, sparkConf: {spark.decommission.enabled: "false"}`:     {stageAttemptsKey: unlimited},
		`dynamicAllocation: {enabled: true}, sparkConf: {spark.stage.maxConsecutiveAttempts: "6"}`: {stageAttemptsKey: "6"},
		`dynamicAllocation: {enabled: true, shuffleTrackingTimeout: 5000}`:                         {idleKey: "5000"},
	} {
		t.Run(patch, func(t *testing.T) {
			launchOf(t, application(t, patch), Options{}, Run{Queued: true}).hasProperties(t, want)
		})
	}
}
