// Package gokernels tests `cudagen kernels PACKAGE`: that its translation means what Go does, that it refuses the rest, and that
// what it writes works in a user's module.
package gokernels
