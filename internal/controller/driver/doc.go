// Package driver holds the rules that an application's driver and a Spark Connect server share: both create
// their own executors, which Stoker only releases and watches.
package driver
