package verdict

import (
	"fmt"
	"strings"

	"github.com/capbench/capbench/records"
)

// weighText holds a generation to a saying where one of them has no ids. It returns how many tokens are known to agree,
// and no verdict if the texts do not part.
func (h *holding) weighText(saying records.Saying, s sample) (agreed int, found finding) {
	theirs, ours, made := saying.Text, *s.Text, tokensMade(s)
	if h.foreign || made != saying.Count { // an answer may end inside a character, and engines differ in the spaces around it
		theirs, ours = trimmed(theirs), trimmed(ours)
	}
	at := commonPrefix([]byte(theirs), []byte(ours))
	sameEnd := made == saying.Count && !h.foreign
	if theirs == ours || !sameEnd && (at == len(ours) && made < saying.Count || at == len(theirs) && made >= saying.Count) {
		return min(made, saying.Count), finding{}
	}
	quote := func(text string, from, to int) string {
		return strings.ToValidUTF8(string(window([]byte(text), from, to)), "")
	}
	agreed, found.verdict = h.textStep(saying, theirs, ours, at)
	found.detail = fmt.Sprintf("in %s, after %q, it says %q where the reference has %q", s.place(),
		quote(theirs, at-quotedCharacters, at), quote(ours, at, at+quotedCharacters), quote(theirs, at, at+quotedCharacters))
	return agreed, found
}

func trimmed(text string) string { return strings.Trim(text, " \t\r\n\uFFFD") }

// textStep finds the step at which the texts part, at a byte's offset, and whether what the arm said there begins with a
// token that the reference found close.
func (h *holding) textStep(saying records.Saying, theirs, ours string, at int) (step int, verdict records.Tokens) {
	pieces := h.campaign.Reference.Pieces
	var spelled strings.Builder
	for _, token := range saying.Tokens {
		spelled.WriteString(pieces[token])
	}
	// Put back the spaces that were trimmed, so that offsets are those of the pieces.
	lead, _, spells := strings.Cut(spelled.String(), theirs[:min(at+1, len(theirs))])
	if len(saying.Top) == 0 || len(pieces) == 0 || !spells || trimmed(lead) != "" {
		return 0, records.Unexplained
	}
	ours, at = lead+ours, len(lead)+at
	start := 0
	for ; step < len(saying.Top) && start <= at; step++ {
		token := saying.Tokens[step]
		end := start + len(pieces[token])
		// The arm's token may be longer than the reference's, and begin with it.
		for _, other := range saying.Top[step] {
			piece := pieces[other.Token]
			reaches := max(end, start+len(piece)) > at
			if other.Token != token && piece != "" && reaches && strings.HasPrefix(ours[start:], piece) && -other.Value <= h.campaign.Limits.NearTie {
				return step, records.NearTie
			}
		}
		start = end
	}
	return max(step-1, 0), records.Divergent
}
