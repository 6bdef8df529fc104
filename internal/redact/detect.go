package redact

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

const secretWords = `secret|passw(?:or)?d|pwd|token|credential|(?:access|account|api|private|encryption)[._-]?key`

var (
	// secretKey widens Spark's default spark.redaction.regex.
	secretKey = regexp.MustCompile(`(?i)` + secretWords + `|[._]sas[._]|jaas`)
	// secretReference matches keys whose values only say where a Secret is.
	secretReference = regexp.MustCompile(
		`^spark\.kubernetes\.((driver|executor)\.(secrets|secretKeyRef)\.|container\.image\.pullSecrets$|kerberos\.tokenSecret\.)`)
	// embeddedSecret finds a secret inside a value: in a URL's user part or query, or in a JVM option.
	embeddedSecret = regexp.MustCompile(`(?i)://[^/\s:@]*:([^/\s@]+)@|(?:` + secretWords + `|sig(?:nature)?)[\w.-]*=["']?([^\s&;,"']+)`)
	// freeFormKeys matches the names of the maps whose keys users choose.
	freeFormKeys = regexp.MustCompile(`^(sparkConf|hadoopConf|envVars|.*[aA]nnotations|options|volumeAttributes)$`)
)

// IsSecretKey reports whether a key's name suggests that its value is a secret.
func IsSecretKey(key string) bool { return secretKey.MatchString(key) }

func looksSecret(key, value string) bool {
	value = strings.TrimSpace(value)
	isBool := strings.EqualFold(value, "true") || strings.EqualFold(value, "false")
	return !isBool && IsSecretKey(key) && !secretReference.MatchString(key)
}

// collect returns the secrets anywhere in a spec. It walks the JSON form, so it needs no list of each kind's fields,
// and also covers the pod templates, which are stored as raw JSON.
func collect(spec any) ([]string, error) {
	data, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var secrets []string
	_, err = scan(decoder, "", func(key, value string) string {
		if looksSecret(key, value) {
			secrets = append(secrets, strings.TrimSpace(value))
		}
		if !strings.ContainsAny(value, "@=") {
			return value // It cannot match, and the search is slow.
		}
		for _, match := range embeddedSecret.FindAllStringSubmatch(value, maxSecrets) {
			secrets = append(secrets, match[1]+match[2])
		}
		return value
	})
	return secrets, err
}

// scan reads the next JSON value. It returns a string as it is, and visits the strings of a list or an object. It holds one
// list or object at each depth, because the whole tree of a spec that is refused for its size would take many times that size.
func scan(decoder *json.Decoder, field string, visit func(key, value string) string) (text any, err error) {
	token, err := decoder.Token()
	opening, isNested := token.(json.Delim)
	if _, isText := token.(string); isText {
		return token, nil
	} else if err != nil || !isNested {
		return nil, err
	}
	var list []any
	object := map[string]any{}
	for decoder.More() {
		key := field
		if opening == '{' {
			if token, err = decoder.Token(); err != nil {
				return nil, err
			}
			key, _ = token.(string)
		}
		child, err := scan(decoder, key, visit)
		switch {
		case err != nil:
			return nil, err
		case child == nil:
		case opening == '{':
			object[key] = child
		default:
			list = append(list, child)
		}
	}
	replaceStrings(list, field, visit)
	replaceStrings(object, field, visit)
	_, err = decoder.Token()
	return nil, err
}

// replaceStrings replaces every string of decoded JSON. It passes the name that a user gave the value, if any: its key
// in a free-form map, the name of its variable, or the flag before it in a list of arguments.
func replaceStrings(tree any, field string, replace func(key, value string) string) any {
	switch node := tree.(type) {
	case string:
		return replace("", node)
	case []any:
		flag := ""
		for i, item := range node {
			text, isText := item.(string)
			if isText && flag != "" && !strings.HasPrefix(text, "--") {
				node[i] = replace(flag, text)
			} else {
				node[i] = replaceStrings(item, field, replace)
			}
			if flag = ""; strings.HasPrefix(text, "-") && !strings.Contains(text, "=") {
				flag = text
			}
		}
	case map[string]any:
		name, _ := node["name"].(string)
		for key, child := range node {
			switch text, isText := child.(string); {
			case isText && freeFormKeys.MatchString(field):
				node[key] = replace(key, text)
			case isText && key == "value":
				node[key] = replace(name, text)
			default:
				node[key] = replaceStrings(child, key, replace)
			}
		}
	}
	return tree
}
