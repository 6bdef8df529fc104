package spark

import (
	"slices"
	"testing"
)

func TestVariablesInAServersConf(t *testing.T) {
	const (
		declared = `env: [{name: KEY, valueFrom: {secretKeyRef: {name: store, key: id}}}]`
		open     = `envFrom: [{secretRef: {name: store}}]`
		inFile   = ""
	)
	for _, c := range []struct {
		env, value, argument string
		warned               bool
	}{
		{declared, "$(KEY)", "$(KEY)", false},
		{declared, "$KEY", "$(KEY)", false},
		{declared, "a${KEY}b", "a$(KEY)b", false},
		{declared, "$KEY costs $5, $$ or $(rm -rf) ${env:X} $KEYS", "$(KEY) costs $$5, $$$$ or $$(rm -rf) $${env:X} $$KEYS", true},
		{declared, "$$(KEY)", "$$(KEY)", false},
		{declared, "http://$(DB_SERVICE_HOST)", "http://$(DB_SERVICE_HOST)", false},
		{declared, "$(OTHER)", "$(OTHER)", true},
		{declared, "$SPARK_HOME/jars", inFile, true},
		{declared, "${OTHER}", inFile, true},
		{declared, "pa$$word$X a.Outer$Inner ${spark.app.name} ${env:KEY}", inFile, false},
		{open, "${ANY_KEY}:$ANY_ID", "$(ANY_KEY):$(ANY_ID)", false},
		{open, "$(any.key)", "$(any.key)", false},
		{open, "pa$WORD", inFile, false},
	} {
		t.Run(c.value, func(t *testing.T) {
			plan := connectPlan(t, confPatch("spark.a", c.value)+`, server: {template: {spec: {containers: [{name: server, `+c.env+`}]}}}`)
			args, property := []string{"driver", "--conf", "spark.a=" + c.argument, "--properties-file"}, "-"
			if c.argument == inFile {
				args, property = []string{"driver", "--properties-file"}, c.value
			}
			equal(t, "arguments", plan.Driver.Spec.Containers[0].Args[:len(args)], args)
			launch{Plan: plan.Plan}.hasProperties(t, map[string]string{"spark.a": property})
			equal(t, "warned", slices.Equal(pathsOfWarnings(plan.Warnings), []string{"spec.sparkConf[spark.a]"}), c.warned)
		})
	}
}

func TestAServersHadoopConfMayReferToItsAddress(t *testing.T) {
	plan := connectPlan(t, `hadoopConf: {own.address: "${POD_IP}:80"}`)
	server := plan.Driver.Spec.Containers[0]
	equal(t, "argument", server.Args[2], "spark.hadoop.own.address=$(POD_IP):80")
	equal(t, "variable", server.Env[len(server.Env)-1], fieldEnv(envPodIP, "status.podIP"))
	equal(t, "warnings", plan.Warnings, nil)
}

func TestAnApplicationsConfIsText(t *testing.T) {
	l := launched(t, confPatch("spark.a", "$(KEY)"), `driver: {env: [{name: KEY, value: b}]}`)
	l.hasProperties(t, map[string]string{"spark.a": "$(KEY)"})
}
