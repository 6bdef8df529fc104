package sparksubmit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	corev1 "k8s.io/api/core/v1"
)

// maxBytes is what one ConfigMap holds. No file that is read may be larger.
const maxBytes = corev1.MaxSecretSize

var errTooLarge = errors.New("is larger than 1 MiB")

// Host is the machine on which the command line was typed.
type Host struct {
	// Files must take paths as users write them, also absolute ones.
	Files  fs.FS
	Getenv func(name string) string
}

// confDir is the directory of spark-defaults.conf, or "" if the environment names none.
func (h Host) confDir() string {
	if dir := h.Getenv("SPARK_CONF_DIR"); dir != "" {
		return dir
	}
	if home := h.Getenv("SPARK_HOME"); home != "" {
		return path.Join(home, "conf")
	}
	return ""
}

// read returns a file's content, and stops at the limit however large the file is.
func (h Host) read(name string) ([]byte, error) {
	file, err := h.Files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err == nil && len(data) > maxBytes {
		return nil, fmt.Errorf("%s %w", name, errTooLarge)
	}
	return data, err
}

func (h Host) isDir(name string) bool {
	info, err := fs.Stat(h.Files, name)
	return err == nil && info.IsDir()
}
