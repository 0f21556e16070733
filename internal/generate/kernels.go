package generate

import "github.com/cudagen/cudagen/internal/emit"

// KernelPackage returns the name for a package of kernels in a folder, if the folder can take one. The name may be given.
func KernelPackage(dir, given string) (string, error) {
	name, err := packageName(Options{Dir: dir, Package: given}, "kernels")
	if err != nil {
		return "", err
	}
	return name, checkFolder(dir, name, emit.KernelSubject)
}
