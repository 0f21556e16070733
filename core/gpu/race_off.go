//go:build !race

package gpu

const raceEnabled = false

func hide() {}
func show() {}

func (*edge) release() {}
func (*edge) acquire() {}
