//go:build linux && (amd64 || arm64)

package bindings

import "github.com/ebitengine/purego"

func platformPaths() []string { return library.linux }

func openLibrary(path string) (uintptr, error) {
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func closeLibrary(handle uintptr) { _ = purego.Dlclose(handle) }

func findSymbol(handle uintptr, symbol string) uintptr {
	address, _ := purego.Dlsym(handle, symbol)
	return address
}

func newEntry[F any](fn F) FuncPtr { return FuncPtr(purego.NewCallback(fn)) }
