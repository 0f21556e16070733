//go:build !linux

package poll

import "time"

type alarm struct{ timer *time.Timer }

func newAlarm() (*alarm, error) { return &alarm{time.NewTimer(longestNap)}, nil }

// set makes wait return after d, in place of any earlier time.
func (a *alarm) set(d time.Duration) { a.timer.Reset(d) }

func (a *alarm) wait() { <-a.timer.C }

func (a *alarm) close() error {
	a.timer.Stop()
	return nil
}
