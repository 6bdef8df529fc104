package sparksubmit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// properties merges the sources of properties in spark-submit's order, weakest first.
func (o *Options) properties(host Host) (map[string]string, error) {
	conf := map[string]string{}
	for _, option := range propertyOptions() {
		if option.env != "" && host.Getenv(option.env) != "" {
			conf[option.key] = host.Getenv(option.env)
		}
	}
	if dir := host.confDir(); dir != "" && (o.propertiesFile == "" || o.loadDefaults) {
		if err := host.loadProperties(conf, path.Join(dir, "spark-defaults.conf")); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if o.propertiesFile != "" {
		if err := host.loadProperties(conf, o.propertiesFile); err != nil {
			return nil, fmt.Errorf("--properties-file: %w", err)
		}
	}
	for _, name := range o.extraPropertiesFiles {
		if err := host.loadProperties(conf, name); err != nil {
			return nil, fmt.Errorf("--extra-properties-file: %w", err)
		}
	}
	maps.Copy(conf, o.conf)
	maps.Copy(conf, o.overrides)
	for key, old := range map[string]string{keytabKey: "spark.yarn.keytab", principalKey: "spark.yarn.principal"} {
		if value := cmp.Or(conf[key], conf[old]); value != "" {
			conf[key] = value
		}
		delete(conf, old)
	}
	return conf, nil
}

func (h Host) loadProperties(conf map[string]string, name string) error {
	data, err := h.read(name)
	if err != nil {
		return err
	}
	loaded, err := parseProperties(data)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	maps.Copy(conf, loaded)
	return nil
}

// origin names a property as the user set it: by its option, or else by its key.
func (o *Options) origin(key string) string {
	if _, given := o.overrides[key]; given {
		for _, option := range propertyOptions() {
			if option.key == key {
				return "--" + option.name
			}
		}
	}
	return key
}

// take removes a property that the application has another place for.
func (c *converter) take(key string) string {
	value := strings.TrimSpace(c.conf[key])
	delete(c.conf, key)
	return value
}

// dropUnusedProperties removes what Spark ignores, and what only a spark-submit process reads.
func (c *converter) dropUnusedProperties() {
	for _, key := range slices.Sorted(maps.Keys(c.conf)) {
		switch {
		case !strings.HasPrefix(key, "spark."):
			c.Warn(key, "is ignored, as by spark-submit: a property's key starts with \"spark.\"")
		case strings.HasPrefix(key, k8s+"authenticate.submission."):
			c.Warn(key, "is ignored: the credentials come from the kubeconfig")
		case strings.HasPrefix(key, k8s+"submission."):
		case key == k8s+"report.interval", key == k8s+"appKillPodDeletionGracePeriod", key == k8s+"file.upload.path":
		// spark-submit replaces these two without a word.
		case key == "spark.driver.host", key == "spark.app.id":
		default:
			continue
		}
		delete(c.conf, key)
	}
}

// passPythonVariables hands the driver the interpreters that the submitter's environment names, unless a property names them.
func (c *converter) passPythonVariables() {
	if c.conf["spark.pyspark.python"] != "" {
		return
	}
	names := []string{"PYSPARK_PYTHON", "PYSPARK_DRIVER_PYTHON"}
	if c.conf["spark.pyspark.driver.python"] != "" {
		names = names[:1]
	}
	for _, name := range names {
		if value := c.host.Getenv(name); value != "" {
			c.conf[k8s+"driverEnv."+name] = value
		}
	}
}
