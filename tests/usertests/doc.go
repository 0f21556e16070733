// Package usertests runs the tests of a user's module, which stand on core/coretest, as `go test` would there.
package usertests
