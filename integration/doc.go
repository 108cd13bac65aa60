// Package integration tests the built programs as separate processes, through
// what a user sees: the command line, HTTP and the data directory.
package integration
