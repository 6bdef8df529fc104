package sparksubmit

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/stoker-operator/stoker/internal/convert"
	"github.com/stoker-operator/stoker/internal/spark"
)

const (
	// FilesDir is where the driver finds the local files. It is not the working directory, in which Spark replaces them.
	FilesDir    = "/opt/spark/submitted"
	filesVolume = "submitted-files"
)

// scheme needs two letters, so that a Windows drive is not one.
var scheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+:`)

// localPath returns the path on the host that a URI names, if it names one.
func localPath(uri string) (name string, local bool, err error) {
	switch strings.ToLower(scheme.FindString(uri)) {
	case "":
		return filepath.ToSlash(uri), true, nil
	case "file:":
		parsed, err := url.Parse(uri)
		if err != nil || parsed.Host != "" && parsed.Host != "localhost" || parsed.Path == "" {
			return "", true, fmt.Errorf("%s must be a path, or a URI such as file:///dir/name", uri)
		}
		return parsed.Path, true, nil
	}
	return "", false, nil
}

// shipFiles puts the local files in a ConfigMap that the driver mounts, and points the job at them there.
// The driver serves file: URIs to its executors, so they need no mount.
func (c *converter) shipFiles() error {
	spec := &c.Application.Spec
	if main := *spec.MainApplicationFile; main != spark.NoMainFile {
		name, local, err := localPath(main)
		if err == nil && local {
			*spec.MainApplicationFile, err = c.ship(name, "")
		}
		if err != nil {
			return fmt.Errorf("the main file: %w", err)
		}
	}
	for _, key := range []string{convert.JarsKey, convert.PyFilesKey, filesKey, archivesKey} {
		var uris []string
		for entry := range spark.SplitList(c.take(key)) {
			shipped, err := c.shipEntry(key, entry)
			if err != nil {
				return fmt.Errorf("%s: %w", c.options.origin(key), err)
			}
			uris = append(uris, shipped...)
		}
		if len(uris) > 0 {
			c.conf[key] = strings.Join(uris, ",")
		}
	}
	if len(c.local.files) > 0 {
		spec.Volumes = []corev1.Volume{{Name: filesVolume, VolumeSource: corev1.VolumeSource{ConfigMap: c.addConfigMap(&c.local, "files")}}}
		spec.Driver.VolumeMounts = []corev1.VolumeMount{{Name: filesVolume, MountPath: FilesDir, ReadOnly: true}}
	}
	return nil
}

// shipEntry returns the URIs in the driver for one entry of a list, which may be a pattern and may end in #alias.
func (c *converter) shipEntry(key, entry string) (uris []string, err error) {
	uri, alias, _ := strings.Cut(entry, "#")
	pattern, local, err := localPath(uri)
	if err != nil || !local {
		return []string{entry}, err
	}
	names := []string{pattern}
	if strings.ContainsAny(pattern, "*?[") {
		if names, err = fs.Glob(c.host.Files, path.Clean(pattern)); err != nil {
			return nil, fmt.Errorf("%s: %w", pattern, err)
		}
		if names = slices.DeleteFunc(names, c.host.isDir); len(names) == 0 {
			c.Warn(c.options.origin(key), "%s matches no file", pattern)
		}
	}
	for _, name := range names {
		shipped, err := c.ship(name, alias)
		if err != nil {
			return nil, err
		}
		uris = append(uris, shipped)
	}
	return uris, nil
}

func (c *converter) ship(name, alias string) (uri string, err error) {
	if c.host.isDir(name) {
		return "", fmt.Errorf("%s is a directory; name its files, or put it in an archive", name)
	}
	content, err := c.host.read(name)
	if err == nil {
		err = c.local.add(path.Base(name), content)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s does not exist on this machine; a file in the image is written local:///dir/name", name)
	case errors.Is(err, errTooLarge):
		return "", fmt.Errorf("%w, which is all that can travel with a job; upload it and give its URI, such as s3a://bucket/name, "+
			"or put it in the image and write local:///dir/name", err)
	case err != nil:
		return "", err
	}
	inDriver := url.URL{Scheme: "file", Path: path.Join(FilesDir, path.Base(name)), Fragment: alias}
	// A comma would split a list, and the kubelet would expand a dollar sign in the main file's name.
	return strings.NewReplacer(",", "%2C", "$", "%24").Replace(inDriver.String()), nil
}
