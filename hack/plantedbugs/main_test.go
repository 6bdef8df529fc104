package main

import "testing"

// The bugs take minutes to try, so this is what tells of a function that was renamed.
func TestEveryBugCanBePlanted(t *testing.T) {
	t.Chdir("../..")
	for _, b := range bugs {
		if _, _, err := b.plant(); err != nil {
			t.Errorf("%s: %v", b.what, err)
		}
	}
}
