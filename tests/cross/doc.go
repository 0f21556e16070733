// Package cross runs the bindings' proofs and core's suite on linux/arm64 under qemu and on windows/amd64 under wine,
// and builds for the platforms that have no driver. It is slow and needs a wine prefix, so it runs only from run.sh.
package cross
