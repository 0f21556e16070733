// Package reports checks cudagen's reports from outside: the built command goes in, and its answers are held against
// gcc, nm, a browser and the Go toolchain.
package reports
