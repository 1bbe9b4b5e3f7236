package decisions

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/capbench/capbench/internal/splitmix"
	"github.com/capbench/capbench/internal/systemone"
)

// A Ruler says how long a made-up request is to an engine's tokenizer, which capbench may not have. It comes from the
// engine's own counts for the two [Probes].
type Ruler struct {
	fixed        float64 // tokens besides the state's
	perCharacter float64
}

// The lengths of the probes' states.
const shortProbe, longProbe = 10, 110

// Probes returns the requests whose counts of tokens make a ruler.
func Probes() [2]string { return [2]string{request(shortProbe, 0), request(longProbe, 0)} }

// NewRuler guesses, if the counts cannot be those of the probes.
func NewRuler(counts [2]int) Ruler {
	const leastPerCharacter = 0.05
	perCharacter := float64(counts[1]-counts[0]) / (longProbe - shortProbe)
	if counts[0] <= 0 || perCharacter < leastPerCharacter {
		return Ruler{fixed: 500, perCharacter: 1}
	}
	return Ruler{fixed: float64(counts[0]) - shortProbe*perCharacter, perCharacter: perCharacter}
}

// Request returns the body of a request of so many tokens, or else of as few as it can have.
func (r Ruler) Request(tokens, variant int) string {
	characters := math.Floor((float64(tokens)-r.fixed)/r.perCharacter + 1e-6)
	return request(max(int(characters), shortProbe), variant)
}

// request has a state of numbers, in which Qwen's tokenizer makes a token of each character. Every variant asks the
// same questions, in another order, so one ruler fits all.
func request(characters, variant int) string {
	const group = 5
	state := make([]byte, characters)
	for i := range state {
		state[i] = byte('0' + splitmix.At(uint64(variant), uint64(i))%10)
		if i%group == 1 && i < characters-1 {
			state[i] = ' '
		}
	}
	all := questions()
	first := int(splitmix.At(uint64(variant), math.MaxUint32) % uint64(len(all)))
	body, _ := json.Marshal(systemone.Request{State: systemone.Text(string(state)), Questions: slices.Concat(all[first:], all[:first])}) // it is plain data
	return string(body)
}

// questions has one of each type. They are short, so that a request fits the first bucket even with a token for each byte.
func questions() []systemone.Question {
	text := systemone.Text
	return []systemone.Question{
		{ID: "odd", Type: systemone.Noul, Instructions: text("Is the last number odd?"), Options: []systemone.Option{{Key: "true"}, {Key: "false"}}},
		{ID: "trend", Type: systemone.Choice, Instructions: text("How do they move?"), Options: []systemone.Option{{Key: "up"}, {Key: "down"}, {Key: "flat"}}},
		{ID: "size", Type: systemone.Score, Instructions: text("How big is the first?"), Options: []systemone.Option{
			{Key: "0", Description: text("low")}, {Key: "1", Description: text("mid")}, {Key: "2", Description: text("high")},
		}},
	}
}
