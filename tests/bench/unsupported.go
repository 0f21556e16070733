//go:build !linux || !cgo

package main

import "log"

func main() { log.Fatal("bench compares Go with C in one process: build it for Linux, with cgo") }
