package compatibility

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

// surface has one line for each thing that users can depend on.
func surface(t *testing.T) sets.Set[string] {
	loaded := loadPackages(t)
	return sets.New(slices.Concat(
		goAPI(loaded), namesInCode(loaded), crdFields(t), operatorFlags(), pluginCommands(t), helmValues(t),
	)...)
}

func TestNothingReleasedHasGone(t *testing.T) {
	today := surface(t)
	if release := os.Getenv("STOKER_RECORD"); release != "" {
		path := filepath.Join("testdata", release, "surface.txt")
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(strings.Join(sets.List(today), "\n")+"\n"), 0o644))
	}
	releases, err := os.ReadDir("testdata")
	must(t, err)
	for _, release := range releases {
		released, err := os.ReadFile(filepath.Join("testdata", release.Name(), "surface.txt"))
		must(t, err)
		for line := range strings.Lines(string(released)) {
			if line = strings.TrimSpace(line); !today.Has(line) {
				t.Errorf("released in %s, and now gone or changed: %s", release.Name(), line)
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
