// Package probe calls the bindings against the libraries that package mirror builds. That package compiles it, with a
// table of each generated package's names, and runs each of its tests in a process of its own.
package probe
