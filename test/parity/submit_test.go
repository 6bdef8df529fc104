package parity

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const sparkTimeout = 3 * time.Minute

// sparkHome installs a Spark version if need be, and returns its SPARK_HOME.
func sparkHome(t *testing.T, version string) string {
	t.Helper()
	tool := exec.CommandContext(t.Context(), "../../hack/tool", "spark-"+version)
	tool.Stderr = os.Stderr
	out, err := tool.Output()
	must(t, err)
	return strings.TrimSpace(string(out))
}

// runSpark runs a program that starts a JVM on Spark's classes.
func runSpark(t *testing.T, home, dir, program string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), sparkTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	// Nothing else of the caller's environment: a kubeconfig, a conf directory or a user name would show in the result.
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"JAVA_HOME=" + os.Getenv("JAVA_HOME"),
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.home=" + dir,
		"HOME=" + dir,
		"LC_ALL=C.UTF-8",
		"SPARK_HOME=" + home,
		"HADOOP_USER_NAME=spark",
		"SPARK_LOCAL_IP=127.0.0.1",
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", filepath.Base(program), err, out)
	}
}

// runJava runs a Java source file in dir, with Spark's classes.
func runJava(t *testing.T, home, dir, source string, args ...string) {
	t.Helper()
	source, err := filepath.Abs(source)
	must(t, err)
	java := "java"
	if javaHome := os.Getenv("JAVA_HOME"); javaHome != "" {
		java = filepath.Join(javaHome, "bin", "java")
	}
	runSpark(t, home, dir, java, append([]string{"-cp", filepath.Join(home, "jars", "*"), source}, args...)...)
}

// submit runs real spark-submit in dir, and returns what the API server accepted from it.
func submit(t *testing.T, config *rest.Config, home, dir string, c testCase) *launch {
	t.Helper()
	tap := startTap(t, config)
	must(t, os.CopyFS(dir, os.DirFS("testdata/ivy")))
	runSpark(t, home, dir, filepath.Join(home, "bin", "spark-submit"), commandLine(t, tap.server.URL, dir, c)...)
	tap.server.Close()
	must(t, tap.err)
	return tap.launch.normalise(t)
}

// commandLine returns a case's arguments for spark-submit, and writes the files that they name into dir.
func commandLine(t *testing.T, server, dir string, c testCase) []string {
	t.Helper()
	return slices.Concat([]string{
		"--master=k8s://" + server,
		"--deploy-mode=cluster",
		"--name=" + appName,
		"--conf=spark.kubernetes.namespace=" + namespace,
		"--conf=spark.kubernetes.submission.waitAppCompletion=false",
	}, sharedArgs(t, dir, c), c.Submit)
}

// sharedArgs passes on the parts of the spec that need no translation.
func sharedArgs(t *testing.T, dir string, c testCase) []string {
	t.Helper()
	type role struct{ Template json.RawMessage }
	var spec struct {
		SparkConf        map[string]string
		Driver, Executor role
	}
	must(t, json.Unmarshal(c.Spec, &spec))
	var args []string
	for _, key := range slices.Sorted(maps.Keys(spec.SparkConf)) {
		args = append(args, "--conf", key+"="+spec.SparkConf[key])
	}
	for name, r := range map[string]role{"driver": spec.Driver, "executor": spec.Executor} {
		if r.Template == nil {
			continue
		}
		file := name + "-template.json"
		must(t, os.WriteFile(filepath.Join(dir, file), r.Template, 0o600))
		args = append(args, "--conf", "spark.kubernetes."+name+".podTemplateFile="+file)
	}
	return args
}

// tap stands between spark-submit and the API server, and keeps the objects that the server accepts.
// Reading them back instead would mix in the server's defaults, which the renderer's output lacks.
type tap struct {
	server   *httptest.Server
	upstream http.RoundTripper

	mu     sync.Mutex
	launch launch
	err    error
}

func startTap(t *testing.T, config *rest.Config) *tap {
	t.Helper()
	target, err := url.Parse(config.Host)
	must(t, err)
	p := &tap{}
	p.upstream, err = rest.TransportFor(config)
	must(t, err)
	p.server = httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: p,
	})
	t.Cleanup(p.server.Close)
	return p
}

func (p *tap) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil || request.Method == http.MethodGet || request.Method == http.MethodDelete {
		return p.upstream.RoundTrip(request)
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	response, err := p.upstream.RoundTrip(request)
	if err == nil && response.StatusCode < http.StatusMultipleChoices {
		p.mu.Lock()
		defer p.mu.Unlock()
		var meta metav1.TypeMeta
		p.err = errors.Join(p.err, json.Unmarshal(body, &meta))
		p.err = errors.Join(p.err, p.launch.add(meta.Kind, body))
	}
	return response, err
}
