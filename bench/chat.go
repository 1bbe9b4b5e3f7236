package bench

import (
	"errors"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models"
	"github.com/capbench/capbench/records"
)

// asChat makes a prompt of plain text into a user's message. Ids, and a length, are exact and stay as they are.
func asChat(prompt records.Prompt) records.Prompt {
	if prompt.Text != "" && len(prompt.IDs) == 0 && prompt.Messages == nil {
		prompt.Text, prompt.Messages = "", []records.Message{{Role: "user", Content: prompt.Text}}
	}
	return prompt
}

// completeChat gives a chat the text and ids that the built-in engine's template makes of it. Servers get its messages.
// Where there is no template to apply, its text is the bare messages.
func (p *Plan) completeChat(prompt *records.Prompt) (err error) {
	if prompt.Messages == nil || len(prompt.IDs) > 0 {
		return nil
	}
	if p.model == nil {
		prompt.Text = bareText(prompt.Messages)
		return p.warnOfBareChats()
	}
	prompt.Text, prompt.IDs, err = encodeChat(p.model, prompt.Messages)
	if errors.Is(err, models.ErrNoChatTemplate) && !p.spec.Chat {
		p.arms[0].warnOnce("the model " + p.model.Name + " has no chat template, so each chat is given as the bare text of its messages")
		prompt.Text, prompt.Messages, err = bareText(prompt.Messages), nil, nil
	}
	return err
}

func encodeChat(model *models.Model, messages []records.Message) (text string, ids []int32, err error) {
	turns := make([]models.Message, len(messages))
	for i, message := range messages {
		turns[i] = models.Message(message)
	}
	return model.EncodeChat(turns)
}

func bareText(messages []records.Message) string {
	contents := make([]string, len(messages))
	for i, message := range messages {
		contents[i] = message.Content
	}
	return strings.Join(contents, "\n\n")
}

// warnOfBareChats is for outside engines that have no chat route, where capbench has no template either.
func (p *Plan) warnOfBareChats() error {
	for _, arm := range p.arms {
		switch {
		case arm.Server != nil || arm.preset().ReadsChats:
		case arm.isScraped() && p.spec.Chat:
			return problem.BadInput("arm %q takes its prompt as text, and capbench does not read its model, so it cannot apply a chat template: "+
				"use the engine's own switch for that, or add a built-in arm of the same model", arm.Name)
		case arm.isScraped():
			arm.warnOnce("arm \"" + arm.Name + "\" gets each chat as the bare text of its messages, with no template")
		default:
			arm.warnOnce("arm \"" + arm.Name + "\" must apply the chat template itself, to each prompt's messages: the prompt's text has none")
		}
	}
	return nil
}

func validateChat(i int, messages []records.Message) error {
	if messages != nil && len(messages) == 0 || slices.ContainsFunc(messages, func(m records.Message) bool { return strings.TrimSpace(m.Role) == "" }) {
		return problem.BadInput("prompt %d needs messages that each have a role, as in messages: [{role: user, content: Hello}]", i)
	}
	return nil
}
