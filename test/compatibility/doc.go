// Package compatibility checks that nothing a release offered its users has gone.
//
// Each folder in testdata is a release. Its surface.txt lists what the release offered, and its objects.json.gz is
// what the release stored, for the upgrade spec in test/integration. make record-release writes both.
package compatibility
