package records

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
