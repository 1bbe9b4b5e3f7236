// Package spelling reads durations, numbers and words in the ways that people write them.
package spelling

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

var (
	clock        = regexp.MustCompile(`^(\d+):(\d\d):(\d\d)$`)
	durationPart = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *([a-zµμ]+)(?:,? +(?:and +)?)?`)
	thousands    = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}(,\d{3})+$`)
	units        = map[time.Duration]string{
		time.Nanosecond: "ns", time.Microsecond: "us µs μs", time.Millisecond: "ms msec millisecond milliseconds",
		time.Second: "s sec secs second seconds", time.Minute: "m min mins minute minutes",
		time.Hour: "h hr hrs hour hours", 24 * time.Hour: "d day days",
	}
)

// Duration reads forms such as 90s, 10 min, 1h 30m and 1:30:00. A bare number is not one.
func Duration(text string) (_ time.Duration, ok bool) {
	text = clock.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "${1}h${2}m${3}s")
	if duration, err := time.ParseDuration(text); err == nil {
		return duration, true
	}
	total := 0.0
	for ok = text != ""; ok && text != ""; {
		part := durationPart.FindStringSubmatch(text)
		if part == nil {
			return 0, false
		}
		count, _ := strconv.ParseFloat(part[1], 64) // it is digits
		unit := unitNamed(part[2])
		total += count * float64(unit)
		text, ok = text[len(part[0]):], unit != 0
	}
	return time.Duration(math.Round(total)), ok && total < math.MaxInt64
}

func unitNamed(name string) time.Duration {
	for unit, names := range units {
		if strings.Contains(" "+names+" ", " "+name+" ") {
			return unit
		}
	}
	return 0
}

// Whole reads a number that fits in so many bits: 1024, 1_024, 1,024, 1024.0, 1e3 or 0x400. A leading zero does not
// make it octal, and 1.024 is no whole number.
func Whole(text string, bits int) (_ int64, ok bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if thousands.MatchString(text) {
		text = strings.ReplaceAll(text, ",", "")
	}
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0o") || strings.HasPrefix(text, "0b") {
		number, err := strconv.ParseInt(text, 0, bits)
		return number, err == nil
	}
	if strings.HasSuffix(text, ".000") { // a thousand in much of the world
		return 0, false
	}
	if number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, bits); err == nil {
		return number, true
	}
	number, ok := Number(text)
	return int64(number), ok && number == math.Trunc(number) && math.Abs(number) < math.Exp2(float64(min(bits-1, 53)))
}

// Number reads a finite number, whose digits may be grouped with underscores.
func Number(text string) (_ float64, ok bool) {
	number, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// SameWord reports whether two spellings differ only in letter case, spaces and punctuation, as near-tie and Near_Tie do.
func SameWord(a, b string) bool {
	bare := func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("-_.", r) {
			return -1
		}
		return r
	}
	return strings.EqualFold(strings.Map(bare, a), strings.Map(bare, b))
}
