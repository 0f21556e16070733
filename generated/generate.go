// Package generated holds the bindings that cudagen writes from spec/: a package for the driver, and one for each library.
package generated

//go:generate go run ../internal/generate/shipped
