// Package headers tests the parser on NVIDIA's real headers, which must give the committed specs.
package headers
