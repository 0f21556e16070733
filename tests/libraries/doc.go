// Package libraries tests the packages of NVIDIA's libraries against the real ones. What needs a GPU runs when CUDAGEN_GPU=1,
// with the libraries that the search finds; the rest then uses those too, and otherwise the fixtures.
package libraries
