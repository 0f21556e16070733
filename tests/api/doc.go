// Package api fails on an incompatible change to what programs are written against. api.txt has one line for each promise of
// the hand-written packages and of the command line; the generated packages have their ledgers in spec/.
//
// A line may be added, with `go test ./tests/api -update`, and never changed or removed.
package api
