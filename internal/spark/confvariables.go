package spark

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// envPodIP is a variable that Kubeflow's operator gives a Spark Connect server.
const envPodIP = "POD_IP"

// dollarSign matches every dollar sign, with what it introduces: Kubernetes' $$(NAME) and $(NAME), or a shell's ${NAME} and $NAME.
var dollarSign = regexp.MustCompile(`\$(?:(\$?)\(([A-Za-z_][\w.-]*)\)|\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))?`)

// passVariablesInConf moves each property that refers to a variable into the driver's arguments, where the kubelet expands it.
// So Stoker never learns the value, and no shell reads the text.
func (r *resolver) passVariablesInConf() {
	if !r.spec.OwnEnvironment {
		return
	}
	driver := &r.driver.container
	vars := variables{declared: sets.New(envPodIP), open: len(driver.EnvFrom) > 0}
	for _, env := range driver.Env {
		vars.declared.Insert(env.Name)
	}
	var args []string
	for _, key := range sortedKeys(r.conf.values) {
		from := r.conf.origins[key]
		// These end up in fields of a pod that the kubelet expands anyway.
		inPod := strings.HasPrefix(key, k8s+"driverEnv.") || strings.HasSuffix(key, ".mount.subPathExpr")
		// Spark splits an argument at its first equals sign.
		if from == nil || inPod || strings.Contains(key, "=") {
			continue
		}
		value := vars.rewrite(r.conf.get(key))
		if value.undeclared && !strings.HasPrefix(key, executorEnvPrefix) {
			r.warn(from, "refers to a variable that %s does not declare, which stays as text; "+
				"declare it there, with a secretKeyRef for a Secret, and write $(NAME)", r.driver.containerPath.Child("env"))
		}
		if value.expands {
			argument := strings.ReplaceAll(key, "$", "$$") + "=" + value.text
			r.checkArgument(from, argument)
			args = append(args, "--conf", argument)
			r.conf.remove(key)
		}
	}
	driver.Args = slices.Insert(driver.Args, slices.Index(driver.Args, "--properties-file"), args...)
	if envIndex(driver.Env, envPodIP) < 0 && strings.Contains(strings.Join(args, " "), "$("+envPodIP+")") {
		driver.Env = append(driver.Env, fieldEnv(envPodIP, "status.podIP"))
	}
}

// variables are what is known of a container's environment.
type variables struct {
	declared sets.Set[string]
	// open says that it has further variables, whose names only the kubelet learns.
	open bool
}

// argument is a value as the kubelet must be given it.
type argument struct {
	text string
	// expands says that the kubelet would change it, and undeclared that it seems to refer to a variable that does not exist.
	expands, undeclared bool
}

// rewrite spells each reference as $(NAME), and escapes every other dollar sign.
func (v variables) rewrite(value string) (result argument) {
	var text strings.Builder
	end := 0
	for _, at := range dollarSign.FindAllStringSubmatchIndex(value, -1) {
		group := func(n int) string { return value[max(at[2*n], 0):max(at[2*n+1], 0)] }
		text.WriteString(value[end:at[0]])
		end = at[1]
		name := cmp.Or(group(3), group(4))
		// A password, or the name of an inner class, may hold a dollar sign too.
		likely := name != "" && name == strings.ToUpper(name) && (group(3) != "" || beginsWord(value, at[0]))
		switch {
		case group(2) != "":
			text.WriteString(group(0))
			result.expands = true
			result.undeclared = result.undeclared || group(1) == "" && !v.mayHave(group(2))
		case v.declared.Has(name) || likely && v.open:
			text.WriteString("$(" + name + ")")
			result.expands = true
		default:
			text.WriteString("$" + group(0))
			result.undeclared = result.undeclared || likely
		}
	}
	result.text = text.String() + value[end:]
	return result
}

// mayHave reports whether the kubelet may know a variable: on the driver, for a Service, or later on an executor.
func (v variables) mayHave(name string) bool {
	return v.open || v.declared.Has(name) || strings.Contains(name, "_SERVICE_") || strings.HasPrefix(name, "SPARK_EXECUTOR_")
}

func beginsWord(text string, at int) bool {
	return at == 0 || strings.ContainsRune(" \"'=:/,;", rune(text[at-1]))
}
