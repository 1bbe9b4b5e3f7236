package completions

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

const systemOnePath = "/v1/systemone"

// Decide posts a System One body. The answer's Text is the response, and it has no tokens.
func (c *Client) Decide(ctx context.Context, request json.RawMessage) (*Answer, error) {
	var fields map[string]json.RawMessage // each keeps its own order and spelling, which are part of the prompt
	if err := json.Unmarshal(request, &fields); err != nil {
		return nil, err
	}
	body := map[string]any{}
	for name, value := range fields {
		body[name] = value
	}
	if c.name != "" && (body["model"] == nil || !c.nameGuessed) {
		body["model"] = c.name
	}
	answer := &Answer{Sent: time.Now()}
	var err error
	answer.Text, err = c.read(ctx, systemOnePath, c.changes.apply(body))
	answer.Last = time.Now()
	return answer, err
}

// IsOverBatch reports whether llama-server found a decision longer than its batch, to which it answers 500.
func IsOverBatch(err error) bool {
	status, answered := errors.AsType[*StatusError](err)
	return answered && status.Path == systemOnePath && strings.Contains(status.Body, "too large to process")
}
