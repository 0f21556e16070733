package algo

import "github.com/cudagen/cudagen/core"

// SetMultiprocessors makes launches as small as for a GPU with so many, so that little data takes the paths of much.
func SetMultiprocessors(device *core.Device, n int) error {
	st, err := states.Get(device)
	if err == nil {
		st.multiprocessors = n
	}
	return err
}
