//go:build (linux || windows) && race

package suite

const raceDetector = true
