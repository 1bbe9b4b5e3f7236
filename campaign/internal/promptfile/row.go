package promptfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/spelling"
	"github.com/capbench/capbench/records"
)

// The keys under which data sets keep a prompt, the most exact first. The first that a row has is taken.
var (
	idKeys     = []string{"ids", "input_ids", "prompt_token_ids"}
	promptKeys = []string{"messages", "prompt", "text", "conversations", "conversation"}
)

// promptOf returns the prompt of one row, which is blank if the row has nothing to ask.
func promptOf(row any) (prompt records.Prompt, err error) {
	object, isObject := row.(map[string]any)
	if !isObject {
		return promptFrom(row)
	}
	fields := inLowerCase(object)
	hasKey := func(key string) bool { _, has := fields[key]; return has }
	if len(fields) > 0 && !slices.ContainsFunc(slices.Concat(idKeys, promptKeys), hasKey) {
		return prompt, fmt.Errorf("it has no prompt, only the keys %.200s: put one under prompt, text, ids, messages or conversations",
			strings.Join(slices.Sorted(maps.Keys(object)), ", "))
	}
	if prompt, err = firstPrompt(fields, promptKeys); err != nil {
		return prompt, err
	}
	tokens, err := firstPrompt(fields, idKeys)
	if err == nil && !isBlank(tokens) && tokens.IDs == nil {
		err = errors.New("its ids are not a list of token ids: give whole numbers, or put text under prompt")
	}
	if err != nil {
		return prompt, err
	}
	if tokens.IDs != nil {
		prompt.IDs, prompt.Messages = tokens.IDs, nil
	}
	if given := fields["max_tokens"]; given != nil {
		count, isCount := spelling.Whole(fmt.Sprint(given), 32) // a spreadsheet's export has it as text
		if !isCount || count < 0 {
			return prompt, fmt.Errorf("max_tokens is %.60q: give a whole number", fmt.Sprint(given))
		}
		prompt.MaxTokens = int(count)
	}
	return prompt, nil
}

func inLowerCase(object map[string]any) map[string]any {
	fields := make(map[string]any, len(object))
	for _, key := range slices.Sorted(maps.Keys(object)) { // so that the lower-case spelling wins
		fields[strings.ToLower(strings.TrimSpace(key))] = object[key]
	}
	return fields
}

func firstPrompt(fields map[string]any, keys []string) (prompt records.Prompt, err error) {
	for _, key := range keys {
		if prompt, err = promptFrom(fields[key]); err != nil {
			return prompt, fmt.Errorf("%s: %w", key, err)
		}
		if !isBlank(prompt) {
			break
		}
	}
	return prompt, nil
}

// promptFrom takes text, a list of token ids or a list of turns.
func promptFrom(value any) (prompt records.Prompt, err error) {
	switch value := value.(type) {
	case nil:
		return prompt, nil
	case string:
		return records.Prompt{Text: value}, nil
	case []any:
		if len(value) == 0 {
			return prompt, nil
		}
		if _, isTurn := value[0].(map[string]any); isTurn {
			return fromTurns(value)
		}
		for _, item := range value {
			id, isID := wholeNumber(item)
			if !isID {
				return prompt, fmt.Errorf("%.60q is not a token id: give a list of whole numbers, or the text by itself", fmt.Sprint(item))
			}
			prompt.IDs = append(prompt.IDs, id)
		}
		return prompt, nil
	}
	return prompt, fmt.Errorf("%.60q is not a prompt: give text, a list of token ids or a list of messages", fmt.Sprint(value))
}

func wholeNumber(value any) (int32, bool) {
	number, isNumber := value.(float64)
	if text, isText := value.(string); isText { // as a spreadsheet's export has it
		number, isNumber = spelling.Number(text)
	}
	return int32(number), isNumber && number >= 0 && number <= math.MaxInt32 && number == math.Trunc(number)
}

// answerers are those in a ShareGPT conversation who do not ask. Data sets have many names for the one who does.
var answerers = []string{"gpt", "chatgpt", "bing", "bard", "assistant", "model", "bot", "ai", "system", "tool", "function_call", "function_response", "observation"}

// fromTurns gives a chat up to its last question, since a data set's own answer is not part of the prompt. Of a
// ShareGPT conversation it gives the first question as text, as other benchmarks do.
func fromTurns(turns []any) (prompt records.Prompt, err error) {
	for i, item := range turns {
		object, _ := item.(map[string]any)
		turn := inLowerCase(object)
		role, _ := turn["role"].(string)
		from, _ := turn["from"].(string)
		speaker := strings.ToLower(strings.TrimSpace(cmp.Or(role, from)))
		if speaker == "" {
			return prompt, fmt.Errorf("turn %d has no role: write it as {\"role\": \"user\", \"content\": \"Hello\"}", i+1)
		}
		if role == "" && slices.Contains(answerers, speaker) {
			continue
		}
		content, err := textOf(turn)
		if err != nil {
			return prompt, fmt.Errorf("turn %d: %w", i+1, err)
		}
		if role == "" {
			return records.Prompt{Text: content}, nil
		}
		prompt.Messages = append(prompt.Messages, records.Message{Role: speaker, Content: content})
	}
	for len(prompt.Messages) > 0 && prompt.Messages[len(prompt.Messages)-1].Role == "assistant" {
		prompt.Messages = prompt.Messages[:len(prompt.Messages)-1]
	}
	return prompt, nil
}

// textOf takes a turn's content as text, or as a list of parts that are all text.
func textOf(turn map[string]any) (string, error) {
	content := turn["content"]
	if content == nil {
		content = turn["value"]
	}
	parts, isList := content.([]any)
	if !isList && content != nil {
		parts = []any{content}
	}
	var whole strings.Builder
	for _, part := range parts {
		if object, isObject := part.(map[string]any); isObject {
			part = object["text"]
		}
		text, isText := part.(string)
		if !isText {
			return "", errors.New("its content is not all text: leave out the rows with images or sound")
		}
		whole.WriteString(text)
	}
	return whole.String(), nil
}

func isBlank(prompt records.Prompt) bool {
	return strings.TrimSpace(prompt.Text) == "" && len(prompt.IDs) == 0 && len(prompt.Messages) == 0 && prompt.Request == ""
}
