// Package examples runs the programs of examples/ on the simulated driver, with the real NVRTC.
package examples
