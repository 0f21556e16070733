// Package generate tests `cudagen generate` from outside. Invented headers go in, and the packages that come out are
// built, vetted and run against C libraries compiled from the same headers. tests/cross/run.sh adds linux/arm64 under qemu
// and windows/amd64 under wine.
package generate
