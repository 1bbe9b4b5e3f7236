package arms

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/capbench/capbench/records"
)

// watchResults notes when each line of a file is finished, by capbench's own clock, until stop is called. It sleeps
// in between, so it takes nothing from a timed engine. Where files cannot be watched there are no times.
func watchResults(path string, watch *Watch) (stop func() []time.Time) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return func() []time.Time { return nil }
	}
	_ = watcher.Add(path) // without it there are no events
	done := make(chan []time.Time)
	go func() { done <- lineTimes(path, watcher, watch) }()
	return func() []time.Time {
		_ = watcher.Close()
		return <-done
	}
}

func lineTimes(path string, watcher *fsnotify.Watcher, watch *Watch) (times []time.Time) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	const mostLines = 1 << 23
	buffer := make([]byte, 64<<10)
	// One more round after the watcher has closed takes the lines that came as the engine ended.
	for watching := true; watching; {
		select {
		case <-watcher.Errors:
			watching = false
		case _, watching = <-watcher.Events:
		}
		now := time.Now()
		watch.alive()
		for size := len(buffer); size == len(buffer) && len(times) < mostLines; {
			size, _ = io.ReadFull(file, buffer) // it is read again, with its errors, once the engine has ended
			for range bytes.Count(buffer[:size], []byte("\n")) {
				times = append(times, now)
			}
		}
	}
	return times
}

// setWallTimes gives each of a process's generations, which are in the order of their results, the time since the
// one before. Whatever the engine said there is not capbench's clock.
func setWallTimes(generations []records.Generation, times []time.Time) {
	for i := range generations {
		generations[i].WallSeconds = 0
		if i > 0 && i < len(times) && len(times) <= len(generations) {
			generations[i].WallSeconds = max(times[i].Sub(times[i-1]), time.Nanosecond).Seconds()
		}
	}
}
