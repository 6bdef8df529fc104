package sparksubmit

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

// maxNameLength leaves room for a suffix, and for "-driver" within the 63 characters of a host name.
const maxNameLength = 47

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// applicationName makes an object's name of the job's name, or else of its class or its file.
func applicationName(given, class, mainFile, suffix string) string {
	file := path.Base(mainFile)
	name := cmp.Or(given, class[strings.LastIndexByte(class, '.')+1:], strings.TrimSuffix(file, path.Ext(file)))
	name = strings.Trim(notInNames.ReplaceAllString(strings.ToLower(name), "-"), "-")
	name = cmp.Or(strings.TrimRight(name[:min(len(name), maxNameLength)], "-"), "spark")
	if suffix != "" {
		name += "-" + suffix
	}
	return name
}
