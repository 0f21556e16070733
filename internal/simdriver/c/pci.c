// Where each device is on the PCI bus.
#include "sim.h"

API cuDeviceGetPCIBusId(char *out, int size, CUdevice device) {
  ENTER();
  REQUIRE(out && size > 0);
  TRY(check_device(device));
  snprintf(out, size, "0000:%02X:00.0", (unsigned)device_attribute(device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID));
  return CUDA_SUCCESS;
}
