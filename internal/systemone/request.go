// Package systemone has the bodies of POST /v1/systemone, which answers questions about a state with probabilities.
//
// The order of a request's questions is part of the prompt, and so is the spelling of its numbers. A [Request]
// therefore keeps both as they were written.
package systemone

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/textfile"
)

// MaxRequestBytes is the largest body that is read.
const MaxRequestBytes = 16 << 20

// The types of question.
const (
	Noul   = "noul" // true or false
	Choice = "choice"
	Score  = "score"
)

// A Request asks questions about one state.
type Request struct {
	Model     string
	State     json.RawMessage
	Questions []Question

	rest object // the fields that only some servers know, such as images
}

// A Question has its options in the route's order: true then false, the choices as written, or the levels from 0.
type Question struct {
	ID           string
	Type         string
	Instructions json.RawMessage // nil if left out
	Options      []Option
}

// An Option is one answer that a question allows.
type Option struct {
	Key         string
	Description json.RawMessage // nil if left out, which is not the same as null
}

// Parse reads a body. It does not hold it to the route's bounds: [Request.Check] does.
func Parse(body []byte) (Request, error) {
	var request Request
	if len(body) > MaxRequestBytes {
		return request, problem.BadInput("the request is larger than the limit of %d MiB: shorten its state", MaxRequestBytes>>20)
	}
	if err := textfile.DecodeJSON(body, &request); err != nil {
		return Request{}, problem.BadInput("%w", err)
	}
	return request, nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *Request) UnmarshalJSON(data []byte) error {
	fields, err := readObject(data)
	if err != nil {
		return fmt.Errorf(`the request %w: write {"state": …, "questions": {…}}`, err)
	}
	*r = Request{State: fields.take("state")}
	if model := fields.take("model"); model != nil && json.Unmarshal(model, &r.Model) != nil {
		return errors.New(`the request's "model" is not a string: give its name in quotes`)
	}
	if r.State == nil {
		return errors.New(`the request has no "state": add the text or the JSON that the questions are about`)
	}
	questions, err := readObject(fields.take("questions"))
	if err != nil || len(questions) == 0 {
		return errors.New(`the request has no questions: add "questions": {"ID": {"type": "noul", "instructions": "…"}}`)
	}
	for _, written := range questions {
		question, err := parseQuestion(written)
		if err != nil {
			return fmt.Errorf("question %q %w", written.name, err)
		}
		r.Questions = append(r.Questions, question)
	}
	r.rest = fields
	return nil
}

func parseQuestion(written member) (Question, error) {
	fields, err := readObject(written.value)
	if err != nil {
		return Question{}, fmt.Errorf(`%w: give it "type", "instructions" and "criteria"`, err)
	}
	question := Question{ID: written.name, Instructions: fields.take("instructions")}
	_ = json.Unmarshal(fields.take("type"), &question.Type) // what is not a string is no known type
	switch criteria := fields.take("criteria"); question.Type {
	case Noul:
		question.Options, err = parseTruths(criteria)
	case Choice:
		question.Options, err = parseChoices(criteria)
	case Score:
		question.Options, err = parseLevels(criteria)
	default:
		err = errors.New(`has no known type: set "type" to "noul", "choice" or "score"`)
	}
	return question, err
}

func parseTruths(criteria json.RawMessage) ([]Option, error) {
	described, err := readObject(criteria)
	if err != nil && !IsNull(criteria) {
		return nil, errors.New(`has criteria that are not an object: write {"true": "…", "false": "…"}, or leave them out`)
	}
	return []Option{{"true", described.take("true")}, {"false", described.take("false")}}, nil
}

func parseChoices(criteria json.RawMessage) ([]Option, error) {
	choices, err := readObject(criteria)
	if err != nil || len(choices) == 0 {
		return nil, errors.New(`has no choices: set "criteria" to an object from each key to its description, or to null`)
	}
	options := make([]Option, len(choices))
	for i, choice := range choices {
		options[i] = Option{choice.name, choice.value}
	}
	return options, nil
}

func parseLevels(criteria json.RawMessage) ([]Option, error) {
	var levels []json.RawMessage
	if err := json.Unmarshal(criteria, &levels); err != nil || len(levels) == 0 {
		return nil, errors.New(`has no levels: set "criteria" to a list of their descriptions, from the lowest`)
	}
	options := make([]Option, len(levels))
	for i, level := range levels {
		options[i] = Option{strconv.Itoa(i), level}
	}
	return options, nil
}

// IsNull reports whether a value is null or was left out.
func IsNull(value json.RawMessage) bool {
	return value == nil || string(bytes.TrimSpace(value)) == "null"
}

// Text returns a string as JSON, for a state, instructions or a description.
func Text(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return quoted
}

// MarshalJSON implements [json.Marshaler]. An empty Model is left out.
func (r Request) MarshalJSON() ([]byte, error) {
	var fields, questions object
	if r.Model != "" {
		fields.add("model", Text(r.Model))
	}
	fields.add("state", r.State)
	for _, question := range r.Questions {
		written := object{{"type", Text(question.Type)}}
		written.add("instructions", question.Instructions)
		written.add("criteria", question.criteria())
		questions.add(question.ID, written.encode())
	}
	fields.add("questions", questions.encode())
	return append(fields, r.rest...).encode(), nil
}

func (q Question) criteria() json.RawMessage {
	var described object
	var levels [][]byte
	for _, option := range q.Options {
		if q.Type != Noul && option.Description == nil {
			option.Description = json.RawMessage("null")
		}
		described.add(option.Key, option.Description)
		levels = append(levels, option.Description)
	}
	switch {
	case q.Type == Score:
		return fmt.Appendf(nil, "[%s]", bytes.Join(levels, []byte(",")))
	case len(described) == 0:
		return nil
	}
	return described.encode()
}
