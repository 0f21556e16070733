//go:build linux && cgo

// A capsule's destructor may run while an exception is being raised, which one written in Python would lose.
#include "_cgo_export.h"

// The interpreter that loads the library has these, so building it needs no Python.
__attribute__((weak)) int PyCapsule_IsValid(void *capsule, const char *name);
__attribute__((weak)) void *PyCapsule_GetPointer(void *capsule, const char *name);

// A consumer that takes the tensor renames the capsule.
void DestroyCapsule(void *capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor_versioned")) Delete(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
}
