package compiler

// Building returns how many builds are running.
func Building() int { return len(builders) }
