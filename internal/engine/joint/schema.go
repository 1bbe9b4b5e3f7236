package joint

// The most that one prompt can hold.
const (
	MaxQuestions = 64
	MaxOptions   = 1024
)

// A Range is tokens or rows from Start up to End. A device reads it as it lies here.
type Range struct{ Start, End int32 }

// A Schema says where a prompt's questions lie in it.
type Schema struct {
	Tokens    int // in the whole prompt
	Questions []Question
}

// A Question has ranges of tokens, none of them empty.
type Question struct {
	Type         int32 // a row of [Weights.Types]
	Instructions Range
	Options      []Range
}

// Options counts those of all the questions.
func (s Schema) Options() (count int) {
	for _, question := range s.Questions {
		count += len(question.Options)
	}
	return count
}
