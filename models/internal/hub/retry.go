package hub

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	// mostTries is that of Hugging Face's own client. A try that brings part of a file does not count.
	mostTries = 6
	// longestWait is twice the window of the Hub's rate limits.
	longestWait = 10 * time.Minute
)

// passing are the statuses that are worth another try.
var passing = []int{
	http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
	http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// exhausted is how the Hub's RateLimit header says when requests are allowed again.
var exhausted = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// retry repeats an attempt until it succeeds or fails for good, and returns its last error.
func retry(ctx context.Context, attempt func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, attempt() }, backoff.WithMaxTries(mostTries), backoff.WithMaxElapsedTime(0))
	if stopped := backoff.AsRetryError(err); stopped != nil {
		return stopped.LastErr
	}
	return err
}

// timed marks the error of a response with when to try again, if at all.
func (r *Repo) timed(file string, response *http.Response, err error) error {
	wait, asked := askedWait(response.Header)
	switch {
	case !slices.Contains(passing, response.StatusCode):
		return backoff.Permanent(err)
	case !asked:
		return err
	case wait > longestWait:
		return backoff.Permanent(fmt.Errorf("%w; it asks for a wait of %v", err, wait))
	case r.progress != nil:
		r.progress(fmt.Sprintf("%s, after the wait of %v that the Hub asks for", file, wait), 0, 1)
	}
	return backoff.RetryAfter(wait, err)
}

func askedWait(header http.Header) (wait time.Duration, asked bool) {
	after := header.Get("Retry-After")
	if limit := exhausted.FindStringSubmatch(header.Get("RateLimit")); limit != nil && after == "" {
		after = limit[1]
	}
	if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	until, err := http.ParseTime(after)
	return max(time.Until(until), 0).Round(time.Second), err == nil
}
