// Package confine keeps a loaded library from changing the signal handlers and the limits of the process.
//
// NVRTC before 13.1 installs handlers for SIGINT, SIGTERM and SIGXFSZ while it compiles, with which SIGTERM exits, and then
// puts Go's back without SA_ONSTACK, with which the next signal can crash. Repairing that afterwards would leave the compile
// itself unprotected. So the library's own imports of those functions are pointed at one that does nothing. No other code in
// the process is affected.
package confine
