package records

// A Message is one turn of a chat.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// A PromptSource is the file that a campaign's prompts were read from.
type PromptSource struct {
	File   string `json:"file"`
	Digest string `json:"sha256"`
	Total  int    `json:"total"` // prompts in the file
	Taken  int    `json:"taken"`
	// Seed picked them, if they are only a sample.
	Seed *int64 `json:"seed,omitempty"`
}
