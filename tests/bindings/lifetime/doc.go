// Package lifetime checks on the simulated driver that a Go function given to the driver lives for as long as it may
// be called, and is then left to the collector.
package lifetime
