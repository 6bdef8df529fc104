// Package sparksubmit turns a spark-submit command line into an application.
package sparksubmit

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kueueconstants "sigs.k8s.io/kueue/pkg/controller/constants"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/convert"
	"github.com/stoker-operator/stoker/internal/spark"
)

// Command is a command line, and what the caller adds to it.
type Command struct {
	Options *Options
	// Args are what follows the options: the main file, and the program's arguments.
	Args []string
	// Namespace, if set, wins over spark.kubernetes.namespace.
	Namespace string
	// NameSuffix tells this run of the command line from others. It has at most 8 characters.
	NameSuffix string
}

// Submission is a job, and how the command line asks for it to be sent.
type Submission struct {
	*convert.Job
	// Server is the API server's URL, and Context the kubeconfig's context. Either may be empty.
	Server, Context string
	// Wait is false if the command is to return once the job is stored.
	Wait bool
}

type converter struct {
	*Submission
	options *Options
	host    Host
	conf    map[string]string
	// local are the files of the command line that are on the host.
	local bundle
}

// Convert reads what spark-submit would read. It leaves the checks that every application gets to the operator.
func Convert(command Command, host Host) (*Submission, error) {
	options := command.Options
	if err := options.checkAction(); err != nil {
		return nil, err
	}
	if len(command.Args) == 0 || command.Args[0] == "" {
		return nil, fmt.Errorf("name the main file: a jar, a .py or .R file, or %s for a --class that is in the image", spark.NoMainFile)
	}
	conf, err := options.properties(host)
	if err != nil {
		return nil, err
	}
	c := &converter{Submission: &Submission{}, options: options, host: host, conf: conf}
	c.startJob(command)
	for _, step := range []func() error{c.checkText, c.takeDestination, c.check, c.shipFiles, c.shipConfDirectories, c.configure} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return c.Submission, nil
}

func (c *converter) startJob(command Command) {
	mainFile := command.Args[0]
	meta := metav1.ObjectMeta{
		Name:      applicationName(c.take(nameKey), c.options.class, mainFile, command.NameSuffix),
		Namespace: c.take(convert.NamespaceKey),
	}
	if command.Namespace != "" {
		meta.Namespace = command.Namespace
	}
	if queue := c.take(queueKey); queue != "" {
		meta.Labels = map[string]string{kueueconstants.QueueLabel: queue}
	}
	c.Job = convert.NewJob(meta)
	spec := &c.Application.Spec
	spec.MainApplicationFile, spec.Arguments = &mainFile, command.Args[1:]
	if c.options.class != "" {
		spec.MainClass = &c.options.class
	}
	if c.options.proxyUser != "" {
		spec.ProxyUser = &c.options.proxyUser
	}
	if strings.HasSuffix(mainFile, ".py") {
		c.passPythonVariables()
	}
}

// checkText refuses what JSON would change without a word.
func (c *converter) checkText() error {
	if !utf8.ValidString(*c.Application.Spec.MainApplicationFile + " " + c.options.class + " " + c.options.proxyUser) {
		return errors.New("the main file's name, --class and --proxy-user must be UTF-8 text")
	}
	for i, argument := range c.Application.Spec.Arguments {
		if !utf8.ValidString(argument) {
			return fmt.Errorf("the program's argument %d is not UTF-8 text", i+1)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c.conf)) {
		if !utf8.ValidString(key) || !utf8.ValidString(c.conf[key]) {
			return fmt.Errorf("%s: is not UTF-8 text", strings.ToValidUTF8(c.options.origin(key), "?"))
		}
	}
	return nil
}

// takeDestination reads where and how the job is to be submitted.
func (c *converter) takeDestination() error {
	if c.take(remoteKey) != "" {
		return fmt.Errorf("%s: a Spark Connect client submits no job; run the program itself, or unset SPARK_REMOTE",
			c.options.origin(remoteKey))
	}
	switch master, from := strings.TrimSpace(c.conf[convert.MasterKey]), c.options.origin(convert.MasterKey); {
	case master == "", strings.HasPrefix(master, "local"):
	case master == "yarn":
		c.Warn(from, "yarn is ignored: the job runs on the kubeconfig's cluster")
		delete(c.conf, convert.MasterKey)
	case strings.HasPrefix(master, "k8s://") && master != "k8s://":
		if c.Server = strings.TrimPrefix(master, "k8s://"); !strings.Contains(c.Server, "://") {
			c.Server = "https://" + c.Server
		}
	default:
		return fmt.Errorf("%s: must be k8s://URL or local[n]; leave it out to use the kubeconfig's cluster", from)
	}
	switch from := c.options.origin(deployModeKey); c.take(deployModeKey) {
	case "", "cluster":
	case "client":
		c.Warn(from, "client is ignored: the driver runs in a pod, where it cannot read this machine's files or standard input")
	default:
		return fmt.Errorf("%s: must be cluster or client", from)
	}
	const waitKey = k8s + "submission.waitAppCompletion"
	switch strings.ToLower(c.take(waitKey)) {
	case "", "true":
		c.Wait = true
	case "false":
	default:
		return errors.New(waitKey + ": must be true or false")
	}
	c.Context = c.take(k8s + "context")
	return nil
}

// check covers what spark-submit refuses or ignores, and the operator would not.
func (c *converter) check() error {
	if instances, given := c.conf[convert.InstancesKey]; given && !convert.IsDynamic(c.conf) {
		if count, err := strconv.Atoi(strings.TrimSpace(instances)); err != nil || count < 1 {
			return fmt.Errorf("%s: must be a positive number, and is %q", c.options.origin(convert.InstancesKey), instances)
		}
	}
	if c.options.proxyUser != "" && c.conf[principalKey] != "" {
		return fmt.Errorf("--proxy-user: cannot be given together with %s", c.options.origin(principalKey))
	}
	if keytab := c.conf[keytabKey]; keytab != "" && !strings.HasPrefix(keytab, "local:") {
		return fmt.Errorf("%s: a keytab does not travel with the job; put it in a Secret, mount that with "+
			"--conf %sdriver.secrets.NAME=/keytab, and write local:///keytab/FILE", c.options.origin(keytabKey), k8s)
	}
	if c.options.supervise {
		c.Warn("--supervise", "is ignored, as by spark-submit on Kubernetes; convert the command line, and set spec.restartPolicy")
	}
	if c.options.totalCores != "" {
		c.Warn("--total-executor-cores", "is ignored, as by Spark on Kubernetes; use --num-executors and --executor-cores")
	}
	return nil
}

func (c *converter) configure() error {
	driver, err := c.takeTemplate(stoker.RoleDriver)
	if err != nil {
		return err
	}
	executor, err := c.takeTemplate(stoker.RoleExecutor)
	if err != nil {
		return err
	}
	c.dropUnusedProperties()
	c.Configure(c.conf, driver, executor)
	return nil
}
