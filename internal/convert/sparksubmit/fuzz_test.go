package sparksubmit

import (
	"encoding/json"
	"net/url"
	"path"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/spark"
)

// FuzzPropertiesFile checks that a file is refused, or that its properties survive being written for the driver and read again.
func FuzzPropertiesFile(f *testing.F) {
	for _, seed := range []string{
		"spark.a b", "a\\\r\n  b : c\\", "#\\\n!x\n=\n:", `k\ \==\ud83d\ude00\ud83d \n`, `a=\u12`, "\xff\xfea\x00", "\ufeffa=\xe9",
		"\\\n#a", "\\", strings.Repeat("a\\\n", 5000),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		properties, err := parseProperties(data)
		// A first key that begins with a byte-order mark cannot be written back.
		if written := spark.EncodeProperties(properties); err == nil && !strings.HasPrefix(written, "\ufeff") {
			NewWithT(t).Expect(parseProperties([]byte(written))).To(Equal(properties))
		}
	})
}

// FuzzCommandLine checks that a command line is refused, or gives an application that can be stored and that finds its files.
func FuzzCommandLine(f *testing.F) {
	for _, seed := range []string{
		"a.py|x||--y", "--name|Ü.|--queue|q|--py-files|*.py, a.py#b,,|a.py", "--class|.|spark-internal",
		"--files|file:a.py,file:///,#|c:/a.py",
		"--properties-file|text|a.py", "-c|spark.kubernetes.driver.podTemplateFile=text|--master|local|a.py", "SPARK_CONF_DIR=.|local:a.py",
		"-c|=|--num-executors|-1|--|-", "--master|k8s://|a.py", "--archives|text#a,b $%|a.py", "--class|\xff|a.py", "local:///\xff.py",
	} {
		f.Add(seed, "spark.jars=a.py")
		f.Add(seed, "metadata: {labels: {kueue.x-k8s.io/queue-name: q}}")
	}
	f.Fuzz(func(t *testing.T, commandLine, text string) {
		s, err := run(files{"a.py": "print()", "b $%": "\x00", "text": text}, strings.Split(commandLine, "|")...)
		if err != nil {
			return
		}
		g, spec := NewWithT(t), s.Application.Spec
		g.Expect(validation.IsDNS1123Label(s.Application.Name)).To(BeEmpty())
		g.Expect(utf8.ValidString(*spec.MainApplicationFile)).To(BeTrue())

		encoded, err := json.Marshal(s.Application)
		g.Expect(err).NotTo(HaveOccurred())
		var stored v1beta2.SparkApplication
		g.Expect(json.Unmarshal(encoded, &stored)).To(Succeed())
		g.Expect(stored.Spec.MainClass).To(Equal(spec.MainClass))
		g.Expect(strings.Join(stored.Spec.Arguments, "|")).To(Equal(strings.Join(spec.Arguments, "|")))

		for uri := range strings.SplitSeq(spec.SparkConf[filesKey]+","+spec.SparkConf[archivesKey], ",") {
			if strings.HasPrefix(uri, "file:") {
				parsed, err := url.Parse(uri)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(path.Dir(parsed.Path)).To(Equal(FilesDir))
				g.Expect(mounted(s)).To(HaveKey(path.Base(parsed.Path)))
			}
		}
	})
}
