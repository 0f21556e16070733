package probe

import "github.com/ebitengine/purego"

func symbolAddress(path, symbol string) (uintptr, error) {
	handle, err := purego.Dlopen(path, purego.RTLD_NOW)
	if err != nil {
		return 0, err
	}
	return purego.Dlsym(handle, symbol)
}
