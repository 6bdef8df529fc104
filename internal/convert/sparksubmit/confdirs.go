package sparksubmit

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"unicode/utf8"
)

// staysOnHost matches the files of Spark's conf directory that spark-submit does not hand to the driver.
var staysOnHost = regexp.MustCompile(`\.(gz|zip|jar|tar|template)$|^spark.*(conf|properties)$`)

// shipConfDirectories hands the job files such as log4j2.properties and core-site.xml, as spark-submit does.
func (c *converter) shipConfDirectories() (err error) {
	spec := &c.Application.Spec
	if spec.SparkConfigMap, err = c.shipDirectory(c.host.confDir(), "spark-conf", staysOnHost.MatchString); err != nil {
		return fmt.Errorf("the conf directory: %w", err)
	}
	if c.conf[k8s+"hadoop.configMapName"] == "" {
		if spec.HadoopConfigMap, err = c.shipDirectory(c.host.Getenv("HADOOP_CONF_DIR"), "hadoop-conf", nil); err != nil {
			return fmt.Errorf("HADOOP_CONF_DIR: %w", err)
		}
	}
	return nil
}

// shipDirectory puts a directory's text files in a ConfigMap, and returns its name. It returns nil if there are none.
func (c *converter) shipDirectory(dir, suffix string, skip func(name string) bool) (*string, error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := fs.ReadDir(c.host.Files, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files bundle
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if info, err := fs.Stat(c.host.Files, name); err != nil || !info.Mode().IsRegular() || skip != nil && skip(entry.Name()) {
			continue
		}
		// One stray file must not stop every job, so it is only reported.
		content, err := c.host.read(name)
		switch {
		case err != nil:
		case !utf8.Valid(content):
			err = errors.New("it is not UTF-8 text")
		case !isValidKey(entry.Name()):
			err = errors.New("a ConfigMap cannot hold a file of this name")
		default:
			err = files.add(entry.Name(), content)
		}
		if err != nil {
			c.Warn(name, "does not travel with the job: %v", err)
		}
	}
	if len(files.files) == 0 {
		return nil, nil
	}
	return &c.addConfigMap(&files, suffix).Name, nil
}
