//go:build (linux || windows) && !race

package suite

const raceDetector = false
