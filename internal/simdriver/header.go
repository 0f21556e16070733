package simdriver

import (
	"encoding/json"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/spec"
)

// header returns the cuda.h that the library is compiled against, so that no file of NVIDIA's is needed.
func header() ([]byte, error) {
	var release model.Release
	if err := json.Unmarshal(spec.Driver, &release); err != nil {
		return nil, err
	}
	return append(release.Header(), "#define CUDAAPI\n#define CUDA_CB\n"...), nil
}
