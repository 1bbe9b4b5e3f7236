package records_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// Format 1 may gain keys. It may not lose one, or change its type.
func TestFormat1KeepsEveryKey(t *testing.T) {
	now := testkit.JSONKeys("", reflect.TypeFor[records.Line]())
	for key := range strings.Lines(string(testkit.Read(t, testkit.Data(t, "format1", "keys.txt")))) {
		key = strings.TrimSpace(key)
		if !slices.Contains(now, key) {
			t.Errorf("%s is gone, and with it what old records hold there", key)
		}
	}
}

// holds reports whether got has all that want has.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for key := range want {
			if !holds(got[key], want[key]) {
				return false
			}
		}
		return got != nil
	case []any:
		got, _ := got.([]any)
		return slices.EqualFunc(got, want, holds)
	}
	return got == want
}

// The frozen record was written by capbench, and must never be made again: it stands for those that users have.
func TestFormat1ReadsWithoutLoss(t *testing.T) {
	dir := testkit.Data(t, "format1", "record")
	written := strings.Split(strings.TrimSpace(string(testkit.Read(t, fileOf(dir)))), "\n")
	read := 0
	damage, err := records.Scan(dir, nil, func(line records.Line) error {
		var got, want any
		testkit.Must(t, json.Unmarshal([]byte(encoded(line)[0]), &got))
		testkit.Must(t, json.Unmarshal([]byte(written[read]), &want))
		read++
		if !holds(got, want) {
			t.Errorf("line %d reads as:\n%s", read, encoded(line)[0])
		}
		return nil
	})
	if err != nil || damage != nil || read != len(written) {
		t.Errorf("read %d of %d lines, with damage %v and error %v", read, len(written), damage, err)
	}
}
