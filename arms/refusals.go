package arms

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/capbench/capbench/arms/internal/completions"
)

// ErrRefused marks the error of a server that is well, and has turned a request down.
var ErrRefused = errors.New("the server refused")

// ErrUnable marks the error of a server that is still well, and has said that it could not finish a request.
var ErrUnable = errors.New("the server could not answer")

// A marked error reads as it did, and also matches its mark.
type marked struct {
	error
	mark error
}

func (m marked) Unwrap() []error { return []error{m.error, m.mark} }

// isBadRequest reports whether the server found fault with what was asked, and not with who asked.
func isBadRequest(err error) bool {
	status, answered := errors.AsType[*completions.StatusError](err)
	return answered && status.Status/100 == 4 && status.Status != http.StatusUnauthorized && status.Status != http.StatusForbidden
}

// mark tells the errors of a server that lives on from its end. A request that was shed under load counts as refused.
func (s Server) mark(ctx context.Context, client *completions.Client, err error) error {
	status, answered := errors.AsType[*completions.StatusError](err)
	_, unanswered := errors.AsType[*url.Error](err)
	shed := s.Concurrency > 1 && (unanswered || answered && status.Status == http.StatusServiceUnavailable)
	switch {
	case isBadRequest(err), completions.IsOverBatch(err), shed && client.Health(ctx, s.Health) == nil:
		return marked{err, ErrRefused}
	case completions.IsServerError(err) && client.Health(ctx, s.Health) == nil:
		return marked{err, ErrUnable}
	}
	return err
}
