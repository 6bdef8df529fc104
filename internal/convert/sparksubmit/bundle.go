package sparksubmit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/digest"
)

// bundle collects files for one ConfigMap.
type bundle struct {
	files map[string][]byte
	size  int
}

// add takes in a file under its base name. Adding the same file again changes nothing.
func (b *bundle) add(name string, content []byte) error {
	switch existing, taken := b.files[name]; {
	case taken && bytes.Equal(existing, content):
		return nil
	case taken:
		return fmt.Errorf("two different files are called %s, and Spark would put both in one directory; rename one", name)
	case len(b.files) == stoker.MaxListLength:
		return fmt.Errorf("at most %d files can travel with a job; put them in an archive", stoker.MaxListLength)
	case b.size+len(content) > maxBytes:
		return fmt.Errorf("%s, with the files before it, %w", name, errTooLarge)
	}
	if b.files == nil {
		b.files = map[string][]byte{}
	}
	b.files[name], b.size = content, b.size+len(content)
	return nil
}

// configMap returns the files as an object, and the items with which a volume gives each its name.
func (b *bundle) configMap(name string) (*corev1.ConfigMap, []corev1.KeyToPath) {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{}, BinaryData: map[string][]byte{}}
	var items []corev1.KeyToPath
	for _, file := range slices.Sorted(maps.Keys(b.files)) {
		key, content := file, b.files[file]
		if !isValidKey(file) {
			key = "file-" + digest.Of(file)
		}
		if isPlainText(content) {
			configMap.Data[key] = string(content)
		} else {
			configMap.BinaryData[key] = content
		}
		items = append(items, corev1.KeyToPath{Key: key, Path: file})
	}
	return configMap, items
}

func isValidKey(name string) bool { return len(validation.IsConfigMapKey(name)) == 0 }

// isPlainText reports whether content is sure to pass through YAML unchanged, and to fit in a request.
// JSON takes six bytes for some characters, such as <, and the API server takes 3 MiB.
func isPlainText(content []byte) bool {
	quoted, err := json.Marshal(string(content))
	return err == nil && len(quoted) <= 2*len(content)+64 && utf8.Valid(content) &&
		!bytes.ContainsFunc(content, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' })
}

// addConfigMap makes a bundle a dependent of the job, and returns a volume of it.
func (c *converter) addConfigMap(b *bundle, suffix string) *corev1.ConfigMapVolumeSource {
	configMap, items := b.configMap(c.Application.Name + "-" + suffix)
	c.AddDependent(corev1.SchemeGroupVersion.WithKind("ConfigMap"), configMap)
	return &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap.Name}, Items: items}
}
