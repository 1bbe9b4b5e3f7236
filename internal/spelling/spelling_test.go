package spelling_test

import (
	"strings"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/spelling"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "10min": 10 * time.Minute, "30 s": 30 * time.Second, "1h 30m": 90 * time.Minute, "1.5 Hours": 90 * time.Minute,
		"1 hour and 5 minutes": 65 * time.Minute, "2d": 48 * time.Hour, "01:30:05": 5405 * time.Second, "250 ms": time.Second / 4,
		"": 0, "10": 0, "10:00": 0, "1 month": 0, "1h 30": 0, "1,5h": 0, "999999999 days": 0,
	} {
		if got, ok := spelling.Duration(text); ok != (want != 0) || ok && got != want {
			t.Errorf("%q is %v, %t", text, got, ok)
		}
	}
}

func TestWholeNumbers(t *testing.T) {
	const refused = -99
	for text, want := range map[string]int64{
		"1024": 1024, "1_024": 1024, "1,024": 1024, "+64": 64, "64.00": 64, "1e3": 1000, "0x10": 16, "010": 10, "-1": -1,
		"": refused, "1.024": refused, "1.000": refused, "1,02": refused, "4k": refused, "2147483648": refused, "1e10": refused, "nan": refused,
	} {
		if got, ok := spelling.Whole(text, 32); ok != (want != refused) || ok && got != want {
			t.Errorf("%q is %v, %t", text, got, ok)
		}
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("1h 30 min")
	f.Fuzz(func(t *testing.T, text string) {
		if want, err := time.ParseDuration(text); err == nil {
			if got, ok := spelling.Duration(text); !ok || got != want {
				t.Errorf("%q is %v, not %v", text, got, want)
			}
		} else if got, ok := spelling.Duration(text); ok && got < 0 && !strings.Contains(text, "-") {
			t.Errorf("%q overflowed", text)
		}
	})
}
