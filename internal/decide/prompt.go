package decide

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/engine/joint"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/systemone"
	"github.com/capbench/capbench/models"
)

// The text that the model was trained with, around the state and the schema.
const (
	opening = "<|im_start|>system\nRead the complete state and schema. Decide every field jointly. " +
		"Each answer must be exactly one of that field's allowed options.<|im_end|>\n<|im_start|>user\nSTATE:\n"
	closing = "\n<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\nJOINT SCHEMA DECISIONS:"
)

var (
	typeRows = map[string]int32{systemone.Noul: 0, systemone.Choice: 1, systemone.Score: 2}
	// truths describe the options of a noul question that leaves them out.
	truths = map[string]json.RawMessage{
		"true":  systemone.Text("The proposition is true or the answer is yes."),
		"false": systemone.Text("The proposition is false or the answer is no."),
	}
)

// A prompt is a request as the model reads it.
type prompt struct {
	tokens []int32
	schema joint.Schema
	cut    int // tokens that were left off the end of the state
}

// encode refuses a request that the built-in engine cannot answer on any device.
func encode(model *models.Model, request systemone.Request) (prompt, error) {
	if err := cmp.Or(checkModel(model), CheckRequest(request)); err != nil {
		return prompt{}, err
	}
	before, state, after := writer{model: model}, writer{model: model}, writer{model: model}
	before.write(opening)
	state.write(state.must(render(request.State)))
	after.write("\n\nSCHEMA FIELDS:\n")
	var p prompt
	for i, question := range request.Questions {
		p.schema.Questions = append(p.schema.Questions, after.writeQuestion(i, question))
	}
	after.write(closing)
	if err := cmp.Or(before.err, state.err, after.err); err != nil {
		return prompt{}, err
	}

	room := systemone.MaxTokens - len(before.tokens) - len(after.tokens)
	if room < 0 {
		return prompt{}, problem.Refused("the questions take %d tokens without the state, and a request has at most %d: shorten them, or split the request",
			systemone.MaxTokens-room, systemone.MaxTokens)
	}
	p.cut = max(len(state.tokens)-room, 0)
	p.tokens = slices.Concat(before.tokens, state.tokens[:len(state.tokens)-p.cut], after.tokens)
	p.schema.Tokens = len(p.tokens)
	shift(p.schema.Questions, int32(len(p.tokens)-len(after.tokens)))

	config := model.Config
	config.Context = systemone.MaxTokens // the route's bound is the one that counts
	return p, config.CheckRequest(p.tokens, 0)
}

func shift(questions []joint.Question, by int32) {
	moved := func(r joint.Range) joint.Range { return joint.Range{Start: r.Start + by, End: r.End + by} }
	for i, question := range questions {
		questions[i].Instructions = moved(question.Instructions)
		for j, option := range question.Options {
			question.Options[j] = moved(option)
		}
	}
}

// promptOrder returns the indices of a question's options as the prompt lists them: a choice's go by their keys.
func promptOrder(question systemone.Question) []int {
	order := make([]int, len(question.Options))
	for i := range order {
		order[i] = i
	}
	if question.Type == systemone.Choice {
		slices.SortFunc(order, func(a, b int) int { return strings.Compare(question.Options[a].Key, question.Options[b].Key) })
	}
	return order
}

// A writer tokenises each piece of text by itself, so that no token straddles two. Its first error sticks.
type writer struct {
	model  *models.Model
	tokens []int32
	err    error
}

func (w *writer) write(text string) joint.Range {
	start := len(w.tokens)
	if w.err == nil {
		var tokens []int32
		tokens, w.err = w.model.EncodeAlone(text)
		w.tokens = append(w.tokens, tokens...)
	}
	return joint.Range{Start: int32(start), End: int32(len(w.tokens))}
}

func (w *writer) must(text string, err error) string {
	w.err = cmp.Or(w.err, err)
	return text
}

func (w *writer) writeQuestion(index int, question systemone.Question) joint.Question {
	instructions := ""
	if !systemone.IsNull(question.Instructions) {
		instructions = w.must(render(question.Instructions))
	}
	w.write(fmt.Sprintf("\nFIELD %d\nID: %s\nTYPE: %s\nINSTRUCTION: ", index+1, question.ID, question.Type))
	written := joint.Question{Type: typeRows[question.Type], Instructions: w.write(cmp.Or(instructions, question.ID))}
	if written.Instructions.Start == written.Instructions.End {
		w.err = cmp.Or(w.err, problem.BadInput("question %d has neither an id nor instructions: give it one of them", index+1))
	}
	w.write("\nALLOWED OPTIONS:\n")
	for i, at := range promptOrder(question) {
		w.write(fmt.Sprintf("OPTION %d: ", i+1))
		written.Options = append(written.Options, w.write(w.must(describe(question, question.Options[at]))))
		w.write("\n")
	}
	w.write("END FIELD\n")
	return written
}

func describe(question systemone.Question, option systemone.Option) (string, error) {
	if question.Type == systemone.Noul && option.Description == nil {
		option.Description = truths[option.Key]
	}
	if systemone.IsNull(option.Description) {
		return compact(fmt.Appendf(nil, `{"option_id":%s}`, systemone.Text(option.Key)))
	}
	return compact(fmt.Appendf(nil, `{"option_id":%s,"description":%s}`, systemone.Text(option.Key), option.Description))
}
