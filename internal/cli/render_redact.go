package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/magiconair/properties"

	"github.com/stoker-operator/stoker/internal/redact"
	"github.com/stoker-operator/stoker/internal/spark"
)

// redactObject redacts a rendered object in place. The files of a ConfigMap are parsed, so that their keys are seen.
func redactObject(redactor *redact.Redactor, object map[string]any) error {
	if redactor == nil {
		return nil
	}
	files, _ := object["data"].(map[string]any)
	delete(object, "data")
	redactor.Object(object)
	for name, content := range files {
		text, _ := content.(string)
		redacted, err := redactFile(redactor, name, text)
		if err != nil {
			return fmt.Errorf("hiding the secrets in %s: %w", name, err)
		}
		files[name] = redacted
		object["data"] = files
	}
	return nil
}

func redactFile(redactor *redact.Redactor, name, content string) (string, error) {
	switch name {
	case spark.PropertiesKey:
		loaded, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(content))
		if err != nil {
			return "", err
		}
		values := loaded.Map()
		for key, value := range values {
			values[key] = redactor.Value(key, value)
		}
		return spark.EncodeProperties(values), nil
	case spark.ExecutorTemplateKey:
		var pod map[string]any
		decoder := json.NewDecoder(strings.NewReader(content))
		decoder.UseNumber()
		if err := decoder.Decode(&pod); err != nil {
			return "", err
		}
		redactor.Object(pod)
		encoded, err := json.MarshalIndent(pod, "", "  ")
		return string(encoded) + "\n", err
	default:
		return redactor.Value("", content), nil
	}
}
