package completions

import (
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	eventsource "github.com/tmaxmax/go-sse"
)

// An eventStream is a server's answer, as server-sent events.
type eventStream struct {
	body io.Reader
	last []byte // the end of what has been read
	// readAt is when that came. Events that came together arrived together, however long each takes to parse.
	readAt time.Time
}

func (s *eventStream) Read(buffer []byte) (int, error) {
	const kept = 4 << 10
	size, err := s.body.Read(buffer)
	if size > 0 {
		s.readAt = time.Now()
	}
	s.last = append(s.last, buffer[max(0, size-kept):size]...)
	s.last = s.last[max(0, len(s.last)-kept):]
	return size, err
}

// A reportedError is what a server sent in place of an event.
type reportedError string

func (e reportedError) Error() string { return string(e) }

// events yields the data of each event that may be part of a completion, until the stream ends or fails.
func (s *eventStream) events() iter.Seq2[[]byte, error] {
	// Some servers close the stream without the blank line that ends their last event.
	whole := io.MultiReader(s, strings.NewReader("\n\n"))
	return func(yield func([]byte, error) bool) {
		for event, err := range eventsource.Read(whole, &eventsource.ReadConfig{MaxEventSize: maxAnswerBytes}) {
			data := []byte(strings.TrimSpace(event.Data))
			var failure struct{ Error any }
			isPlain := event.Type == "" && !strings.Contains(event.Data, "rror") // which spares most a second parsing
			notAnObject := !isPlain && json.Unmarshal(data, &failure) != nil
			switch {
			case err != nil:
			case string(data) == "[DONE]":
				return
			case event.Type == "error" || failure.Error != nil:
				err = reportedError(data)
			case len(data) == 0, notAnObject && event.Type != "" && event.Type != "message": // such as a ping
				continue
			}
			if !yield(data, err) || err != nil {
				return
			}
		}
	}
}

// ending quotes the end of a stream that stopped short, where a server may have said why outside any event.
func (c *Client) ending(s *eventStream) string {
	if len(s.last) == 0 {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(string(s.last)), "\n")
	return fmt.Sprintf(" (its last line is %s)", c.quote(lines[len(lines)-1]))
}
