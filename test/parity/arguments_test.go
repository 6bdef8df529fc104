package parity

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/stoker-operator/stoker/internal/convert"
	"github.com/stoker-operator/stoker/internal/convert/sparksubmit"
	"github.com/stoker-operator/stoker/internal/spark"
)

// sparkDefaultInstances is what the plugin writes out where a command line leaves the number of executors to Spark.
const sparkDefaultInstances = "2"

// argumentCases are command lines, and the files in their working directory.
type argumentCases struct {
	Files map[string]string       `json:"files"`
	Cases map[string]argumentCase `json:"cases"`
}

type argumentCase struct {
	Args []string          `json:"args"`
	Env  map[string]string `json:"env"`
	// Versions defaults to all of sparkVersions.
	Versions []string `json:"versions"`
}

// reading is what spark-submit made of a command line: a refusal, or the input of its Kubernetes client.
type reading struct {
	Refusal    string            `json:"refusal,omitempty"`
	ClientArgs []string          `json:"clientArgs,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
}

// request is a job in the terms that both sides share. A file on the host is LOCAL/ and its base name.
type request struct {
	MainFile, Class, ProxyUser string
	Arguments                  []string
	Server, Namespace          string
	Properties                 map[string]string
}

func TestArguments(t *testing.T) {
	all, dir := loadArgumentCases(t)
	for _, version := range sparkVersions {
		t.Run(version, func(t *testing.T) {
			cases := maps.Clone(all)
			maps.DeleteFunc(cases, func(_ string, c argumentCase) bool {
				return c.Versions != nil && !slices.Contains(c.Versions, version)
			})
			readings := sparkReadings(t, version, dir, cases)
			for name, c := range cases {
				t.Run(name, func(t *testing.T) {
					theirs, recorded := readings[name]
					if !recorded {
						t.Fatal("is not recorded; run `make parity-update`")
					}
					ours, err := convertCommandLine(dir, c.Args, c.Env)
					if err == nil {
						_, errs := spark.Resolve(ours.Application, spark.Options{}, spark.Run{})
						err = errs.ToAggregate()
					}
					if (err != nil) != (theirs.Refusal != "") {
						t.Fatalf("spark-submit's refusal is %q, and Stoker's is: %v", theirs.Refusal, err)
					}
					if err != nil {
						return
					}
					if diff := cmp.Diff(theirs.request(), requestOf(ours), cmpopts.EquateEmpty()); diff != "" {
						t.Errorf("-spark-submit +Stoker:\n%s", diff)
					}
				})
			}
		})
	}
}

// TestCommandLinesLaunchAlike gives the plugin the very command lines that the launches were recorded from.
func TestCommandLinesLaunchAlike(t *testing.T) {
	allowed := loadAllowances(t)
	for _, c := range loadCases(t) {
		for _, version := range c.Versions {
			t.Run(c.Name+"/"+version, func(t *testing.T) {
				dir := t.TempDir()
				submission, err := convertCommandLine(dir, commandLine(t, "https://127.0.0.1:1", dir, c), nil)
				must(t, err)
				ours, _ := renderApplication(t, submission.Application)
				theirs, err := readRecording(recordingPath(c, version))
				must(t, err)
				if theirs.Properties[convert.InstancesKey] == "" && !convert.IsDynamic(theirs.Properties) {
					theirs.Properties[convert.InstancesKey] = sparkDefaultInstances
				}
				for _, d := range allowed.unlisted(version, compare(factsOf(t, theirs), factsOf(t, ours))) {
					t.Errorf("not listed in docs/spark-submit.md: %s", d)
				}
			})
		}
	}
}

// loadArgumentCases also writes the cases' files, and returns their directory.
func loadArgumentCases(t *testing.T) (map[string]argumentCase, string) {
	t.Helper()
	text, err := os.ReadFile("testdata/arguments/cases.yaml")
	must(t, err)
	var all argumentCases
	must(t, yaml.UnmarshalStrict(text, &all))
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/ivy")))
	for name, content := range all.Files {
		must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	for name, c := range all.Cases {
		if c.Env == nil {
			c.Env = map[string]string{"SPARK_CONF_DIR": "conf"}
			all.Cases[name] = c
		}
	}
	return all.Cases, dir
}

// sparkReadings returns the recording of a Spark version. With -live it first checks or rewrites it.
func sparkReadings(t *testing.T, version, dir string, cases map[string]argumentCase) (readings map[string]reading) {
	t.Helper()
	recording := "testdata/arguments/spark-" + version + ".yaml"
	if *live {
		fresh := readLive(t, version, dir, cases)
		if *update {
			must(t, os.WriteFile(recording, fresh, 0o644))
		}
		recorded, err := os.ReadFile(recording)
		must(t, err)
		if diff := cmp.Diff(string(recorded), string(fresh)); diff != "" {
			t.Fatalf("%s is out of date; run `make parity-update` (-recorded +live):\n%s", recording, diff)
		}
	}
	text, err := os.ReadFile(recording)
	must(t, err)
	must(t, yaml.UnmarshalStrict(text, &readings))
	return readings
}

func readLive(t *testing.T, version, dir string, cases map[string]argumentCase) []byte {
	t.Helper()
	in, out := filepath.Join(t.TempDir(), "in.json"), filepath.Join(t.TempDir(), "out.json")
	text, err := json.Marshal(cases)
	must(t, err)
	must(t, os.WriteFile(in, text, 0o600))
	runJava(t, sparkHome(t, version), dir, "testdata/ReadArguments.java", in, out)
	text, err = os.ReadFile(out)
	must(t, err)
	var readings map[string]reading
	must(t, json.Unmarshal([]byte(strings.ReplaceAll(string(text), dir, "/HOST")), &readings))
	for _, r := range readings {
		delete(r.Properties, "spark.app.submitTime")
	}
	text, err = yaml.Marshal(readings)
	must(t, err)
	return fmt.Appendf(nil, "# What real spark-submit read from each command line.\n# Generated by `make parity-update`.\n%s", text)
}

func convertCommandLine(dir string, args []string, env map[string]string) (*sparksubmit.Submission, error) {
	flags := pflag.NewFlagSet("submit", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	options := sparksubmit.BindFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	host := sparksubmit.Host{Files: os.DirFS(dir), Getenv: func(name string) string { return env[name] }}
	return sparksubmit.Convert(sparksubmit.Command{Options: options, Args: flags.Args()}, host)
}

var localFile = regexp.MustCompile(`file:/+(HOST|` + strings.TrimPrefix(sparksubmit.FilesDir, "/") + `)/[^,]*`)

func markLocalFiles(list string) string {
	return localFile.ReplaceAllStringFunc(list, func(uri string) string { return "LOCAL/" + path.Base(uri) })
}

func (r reading) request() request {
	result := request{MainFile: spark.NoMainFile, Properties: map[string]string{convert.InstancesKey: sparkDefaultInstances}}
	for option := range slices.Chunk(r.ClientArgs, 2) {
		switch name, value := option[0], option[1]; {
		case strings.HasPrefix(name, "--primary-"):
			result.MainFile = markLocalFiles(value)
		case name == "--main-class" && !strings.HasPrefix(value, "org.apache.spark.deploy."):
			result.Class = value
		case name == "--proxy-user":
			result.ProxyUser = value
		case name == "--arg":
			result.Arguments = append(result.Arguments, value)
		}
	}
	for key, value := range r.Properties {
		switch key {
		case convert.MasterKey:
			result.Server = strings.TrimPrefix(value, "k8s://")
		case convert.NamespaceKey:
			result.Namespace = value
		case convert.JarsKey, convert.PyFilesKey, "spark.files", "spark.archives":
			// The operator adds the main jar later.
			files := slices.Collect(spark.SplitList(markLocalFiles(value)))
			if files = slices.DeleteFunc(files, func(f string) bool {
				return key == convert.JarsKey && f == result.MainFile
			}); len(files) > 0 {
				result.Properties[key] = strings.Join(files, ",")
			}
		// The operator sets the first two, and Spark has copied the others to their new keys.
		case "spark.app.name", "spark.submit.deployMode", "spark.yarn.keytab", "spark.yarn.principal":
		default:
			result.Properties[key] = value
		}
	}
	return result
}

func requestOf(submission *sparksubmit.Submission) request {
	spec := submission.Application.Spec
	result := request{
		MainFile: markLocalFiles(*spec.MainApplicationFile), Class: ptr.Deref(spec.MainClass, ""), ProxyUser: ptr.Deref(spec.ProxyUser, ""),
		Arguments: spec.Arguments, Server: submission.Server, Namespace: submission.Application.Namespace, Properties: map[string]string{},
	}
	for key, value := range spec.SparkConf {
		result.Properties[key] = markLocalFiles(value)
	}
	return result
}
