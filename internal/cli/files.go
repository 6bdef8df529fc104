package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/stoker-operator/stoker/internal/manifest"
)

func manifestExtensions() []string { return []string{"yaml", "yml", "json"} }

func bindFiles(cmd *cobra.Command) *[]string {
	paths := cmd.Flags().StringArrayP("filename", "f", nil, "File or directory of manifests, or - for standard input; may be repeated")
	utilruntime.Must(cmd.MarkFlagFilename("filename", manifestExtensions()...))
	cmd.Args, cmd.ValidArgsFunction = onlyFiles, cobra.NoFileCompletions
	return paths
}

func readFiles(cmd *cobra.Command, paths []string) ([]manifest.Document, error) {
	var documents []manifest.Document
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			found, err := readFile(cmd, file)
			if err != nil {
				return nil, err
			}
			documents = append(documents, found...)
		}
	}
	return documents, nil
}

func filesAt(path string) ([]string, error) {
	if strings.Contains(path, "://") {
		return nil, errors.New("-f takes no URL; download the file, or pipe it to -f -")
	}
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Opening the file reports it.
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && slices.Contains(manifestExtensions(), strings.ToLower(strings.TrimPrefix(filepath.Ext(entry.Name()), "."))) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, err
}

func readFile(cmd *cobra.Command, path string) ([]manifest.Document, error) {
	name, in := "stdin", cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		name, in = path, file
	}
	documents, err := manifest.Read(name, in)
	if err != nil {
		return nil, failure{err}
	}
	return documents, nil
}

// kindOf returns a document's kind if Stoker serves it. A near miss, such as a wrong apiVersion, is an error.
func kindOf(document manifest.Document) (k kind, ours bool, err error) {
	for _, k := range kinds() {
		if document.GroupVersionKind() == k.GroupVersionKind {
			return k, true, nil
		}
		if strings.EqualFold(document.GetKind(), k.Kind) {
			return k, true, failure{fmt.Errorf("%s: Stoker serves apiVersion %s, kind %s; not %s, %s",
				document.Source, k.GroupVersion(), k.Kind, document.GetAPIVersion(), document.GetKind())}
		}
	}
	if slices.ContainsFunc(kinds(), func(k kind) bool { return k.Group == document.GroupVersionKind().Group }) {
		return kind{}, true, failure{fmt.Errorf("%s: %s has no kind %s", document.Source, document.GetAPIVersion(), document.GetKind())}
	}
	return kind{}, false, nil
}

func warnOfDroppedText(p *progress, document manifest.Document) {
	for _, warning := range document.Warnings {
		p.warn(fmt.Sprintf("%s: %s: %s", document.Source, warning.Path, warning.Message))
	}
}
