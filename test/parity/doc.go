// Package parity compares what Stoker renders with what real spark-submit creates.
//
// Each directory under testdata holds a case, and a recording of what every Spark version made of it.
// A plain run compares against the recordings. With -live it runs spark-submit against a real API
// server, and with -update it also rewrites the recordings that changed.
//
// testdata/arguments holds command lines instead, and what spark-submit read from each. They are compared with
// what kubectl stoker submit reads.
//
// The differences that are intended come from the table in docs/spark-submit.md.
package parity
