package records

// A Server says how to reach an engine over HTTP.
type Server struct {
	API API    `json:"api"`
	URL string `json:"url,omitempty"` // of a server that is already up
	// KeyVariable names the variable that holds its API key.
	KeyVariable string `json:"key_variable,omitempty"`
	Model       string `json:"model,omitempty"`  // the name to ask for, if the server has several
	Health      string `json:"health,omitempty"` // the path that answers once it is ready, if not /health
	// ReplayMetric is a Prometheus counter of replays, such as passes_total{mode="graph"}.
	ReplayMetric string `json:"replay_metric,omitempty"`
	// CaptureMetric is a counter of captures, and MemoryMetric a gauge of the bytes in use on the device.
	CaptureMetric string `json:"capture_metric,omitempty"`
	MemoryMetric  string `json:"memory_metric,omitempty"`

	TextOnly bool `json:"text_only,omitempty"` // it takes no prompt as token ids
	// Request is laid over the body of each request, Omit lists fields to leave out of it, and Headers go with it. In
	// a header, $NAME stands for a variable. See [Server.Changes].
	Request *map[string]any    `json:"request,omitempty"`
	Omit    *[]string          `json:"omit,omitempty"`
	Headers *map[string]string `json:"headers,omitempty"`
}

// An API is a way to ask a server for completions.
type API string

// The APIs.
const (
	LlamaAPI  API = "llama.cpp" // llama-server's /completion
	SGLangAPI API = "sglang"    // /generate
	OllamaAPI API = "ollama"    // /api/generate
	OpenAIAPI API = "openai"    // /v1/completions
	// SystemOneAPI is /v1/systemone, for [Decide].
	SystemOneAPI API = "systemone"
)

// RequestChanges are a server's request, omit and headers. A [Server] holds each by a pointer, so that it can be compared.
type RequestChanges struct {
	Request map[string]any
	Omit    []string
	Headers map[string]string
}

// Changes returns what is changed in each request to the server.
func (s Server) Changes() (changes RequestChanges) {
	if s.Request != nil {
		changes.Request = *s.Request
	}
	if s.Omit != nil {
		changes.Omit = *s.Omit
	}
	if s.Headers != nil {
		changes.Headers = *s.Headers
	}
	return changes
}

// WithChanges returns the server with these in place of its own.
func (s Server) WithChanges(changes RequestChanges) Server {
	s.Request, s.Omit, s.Headers = nil, nil, nil
	if len(changes.Request) > 0 {
		s.Request = &changes.Request
	}
	if len(changes.Omit) > 0 {
		s.Omit = &changes.Omit
	}
	if len(changes.Headers) > 0 {
		s.Headers = &changes.Headers
	}
	return s
}
