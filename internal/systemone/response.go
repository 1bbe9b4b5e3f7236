package systemone

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/capbench/capbench/internal/sys/textfile"
)

// A Decision is what a response says, in the order of its request.
type Decision struct {
	Probabilities [][]float64 // for each question, of each of its options
	InputTokens   int         // 0 if the response does not say
}

type response struct {
	Model   string          `json:"model"`
	Answers json.RawMessage `json:"answers"`
	Usage   struct {
		InputTokens  int `json:"input_tokens"`
		OutputTokens int `json:"output_tokens"`
	} `json:"usage"`
}

type answer struct {
	Type          string          `json:"type"`
	Noul          *float64        `json:"noul,omitempty"`
	Choice        *string         `json:"choice,omitempty"`
	Score         *float64        `json:"score,omitempty"`
	Confidence    *float64        `json:"confidence,omitempty"`
	Legend        json.RawMessage `json:"legend,omitempty"`
	Probabilities json.RawMessage `json:"probabilities,omitempty"`
}

// Respond returns the body that answers the request with a decision. Nothing is rounded, and confidence is the top
// probability. It fails if a probability is not finite.
func (r Request) Respond(decision Decision) (json.RawMessage, error) {
	var answers object
	for i, question := range r.Questions {
		written, err := question.answer(decision.Probabilities[i])
		if err != nil {
			return nil, fmt.Errorf("answering question %q: %w", question.ID, err)
		}
		answers.add(question.ID, written)
	}
	body := response{Model: r.Model, Answers: answers.encode()}
	body.Usage.InputTokens = decision.InputTokens
	return json.Marshal(body)
}

func (q Question) answer(probabilities []float64) (json.RawMessage, error) {
	if q.Type == Noul {
		return json.Marshal(answer{Type: Noul, Noul: &probabilities[0]})
	}
	var byKey, legend object
	expected := 0.0
	for i, option := range q.Options {
		number, err := json.Marshal(probabilities[i])
		if err != nil {
			return nil, err
		}
		byKey.add(option.Key, number)
		legend.add(option.Key, option.Description)
		expected += float64(i) * probabilities[i]
	}
	top := Top(probabilities)
	written := answer{Type: q.Type, Confidence: &probabilities[top], Probabilities: byKey.encode()}
	if q.Type == Choice {
		written.Choice = &q.Options[top].Key
	} else {
		written.Score, written.Legend = &expected, legend.encode()
	}
	return json.Marshal(written)
}

// Top returns the index of the likeliest option, and the first of several that tie.
func Top(probabilities []float64) int {
	return max(slices.Index(probabilities, slices.Max(probabilities)), 0)
}

// ReadResponse reads a server's answer to the request. It goes by the probabilities alone, since servers differ in what
// they mean by confidence, and leaves them as they came: they may be rounded.
func (r Request) ReadResponse(body []byte) (Decision, error) {
	var whole response
	var answers map[string]answer
	if err := textfile.DecodeJSON(body, &whole); err != nil {
		return Decision{}, fmt.Errorf("the response cannot be read: %w", err)
	}
	if err := json.Unmarshal(whole.Answers, &answers); err != nil {
		return Decision{}, fmt.Errorf(`the response has no "answers" that can be read: %w`, err)
	}
	decision := Decision{InputTokens: whole.Usage.InputTokens}
	for _, question := range r.Questions {
		given, found := answers[question.ID]
		if !found {
			return Decision{}, fmt.Errorf("the response does not answer question %q", question.ID)
		}
		probabilities, err := question.read(given)
		if err != nil {
			return Decision{}, fmt.Errorf("the answer to question %q %w", question.ID, err)
		}
		decision.Probabilities = append(decision.Probabilities, probabilities)
	}
	return decision, nil
}

func (q Question) read(given answer) ([]float64, error) {
	var byKey map[string]*float64
	if q.Type == Noul && given.Noul != nil {
		byKey = map[string]*float64{"true": given.Noul, "false": new(1 - *given.Noul)}
	} else {
		_ = json.Unmarshal(given.Probabilities, &byKey) // what cannot be read is reported below, as missing
	}
	probabilities := make([]float64, len(q.Options))
	for i, option := range q.Options {
		p := byKey[option.Key]
		if p == nil {
			return nil, fmt.Errorf("has no probability for %q", option.Key)
		}
		if *p < 0 || *p > 1 {
			return nil, fmt.Errorf("gives %q a probability of %g", option.Key, *p)
		}
		probabilities[i] = *p
	}
	return probabilities, nil
}
