// Package completions asks a server for completions, and times them as they stream in.
package completions

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/capbench/capbench/internal/secrets"
	"github.com/capbench/capbench/records"
)

// maxAnswerBytes is the most that is read of one event, of one answer's text, or of a reply that is not a stream.
const maxAnswerBytes = 8 << 20

// A Client talks to one server. It is safe for concurrent use, once ChooseModel has returned.
type Client struct {
	api            api
	url, key, name string
	nameGuessed    bool   // it is only the first that the server lists
	salt           string // of the requests that may hit the prefix cache
	changes        Changes
	chats          sync.Map // what the server's template made of each
	http           *http.Client
}

// An api is one way to ask for a completion, and to read its events.
type api interface {
	path(request Request) string
	body(request Request) map[string]any
	parse(data []byte) (chunk, error)
}

// route matches what people leave at the end of a server's address when they copy it from a request.
var route = regexp.MustCompile(`(/v1(/chat)?/completions|/v1)?/*$`)

// New returns a client of the server at url, which may end in /v1 or in a route of OpenAI's. key may be empty.
func New(kind records.API, url, key string, changes Changes) *Client {
	c := &Client{api: openAI{}, url: route.ReplaceAllString(url, ""), key: key, salt: rand.Text(), changes: changes}
	switch kind {
	case records.LlamaAPI:
		c.api = llama{}
	case records.SGLangAPI:
		c.api = sglang{}
	case records.OllamaAPI:
		c.api = ollama{}
	}
	c.http = &http.Client{
		// Compression would hold tokens back, and a redirect would send the prompt and the key elsewhere.
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c
}

// body adds the model, and the user's changes, to the API's own keys.
func (c *Client) body(request Request) map[string]any {
	request.salt = rand.Text()
	if request.Cache {
		request.salt = c.salt
	}
	body := c.api.body(request)
	if model := cmp.Or(request.Model, c.name); model != "" {
		body["model"] = model
	}
	return c.changes.apply(body)
}

// withSampling adds the keys that llama.cpp's API and OpenAI's share.
func withSampling(body map[string]any, request Request) map[string]any {
	body["temperature"], body["cache_prompt"] = request.Temperature, request.Cache
	if request.Temperature > 0 {
		body["seed"] = request.Seed
	}
	return body
}

// A StatusError is an answer other than 200.
type StatusError struct {
	Path   string
	Status int
	Body   string
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.Path, e.Status, http.StatusText(e.Status))
	if e.Body != "" {
		text += ": " + e.Body
	}
	if e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden {
		text += ": check the key that server.key_variable names, and server.headers"
	}
	if e.Status == http.StatusNotFound && e.Path == systemOnePath {
		text += ": use a version of the server that has this route, and a model that it knows by that name"
	}
	if e.Status == http.StatusUnprocessableEntity && e.Path != systemOnePath {
		text += ": list the fields that it does not take under server.omit"
	}
	return text
}

// open posts body as JSON, or without one gets the path.
func (c *Client) open(ctx context.Context, path string, body map[string]any) (io.ReadCloser, error) {
	method, text := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		text, _ = json.Marshal(body) // it is plain data
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	for name, value := range c.changes.Headers {
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host) // the header itself would be ignored
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		said, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status is the error
		return nil, &StatusError{path, response.StatusCode, c.quote(string(said))}
	}
	return response.Body, nil
}

// quote shortens what a server said. The key goes first, since a part of it would no longer be recognised.
func (c *Client) quote(said string) string {
	if c.key != "" {
		said = strings.ReplaceAll(said, c.key, secrets.Hidden)
	}
	for _, value := range c.changes.Secrets {
		said = strings.ReplaceAll(said, value, secrets.Hidden)
	}
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(said), " "))
}

func (c *Client) read(ctx context.Context, path string, body map[string]any) ([]byte, error) {
	reply, err := c.open(ctx, path, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	return io.ReadAll(io.LimitReader(reply, maxAnswerBytes))
}

// Health returns nil if the server is ready. With no path it tries /health, which a server need not have.
func (c *Client) Health(ctx context.Context, path string) error {
	if path != "" {
		_, err := c.read(ctx, path, nil)
		return err
	}
	err := c.Health(ctx, "/health")
	if refusal, answered := errors.AsType[*StatusError](err); answered && refusal.Status == http.StatusNotFound {
		return nil
	}
	return err
}

// ChooseModel settles which model to ask for: served if that is given, else the server's only one, else wanted.
func (c *Client) ChooseModel(ctx context.Context, served, wanted string) {
	c.name = served
	if served != "" || c.api == (llama{}) {
		return
	}
	c.name = wanted
	if c.api == (ollama{}) { // it lists all that it has pulled
		return
	}
	if listed := c.models(ctx); len(listed) == 1 || len(listed) > 1 && wanted == "" {
		c.name, c.nameGuessed = listed[0], wanted == ""
	}
}

// OtherModels returns the models and adapters that the server lists besides the chosen one.
func (c *Client) OtherModels(ctx context.Context) []string {
	listed := c.models(ctx)
	if len(listed) < 2 {
		return nil
	}
	return slices.DeleteFunc(listed, func(name string) bool { return name == c.name || name == "" })
}

func (c *Client) models(ctx context.Context) (names []string) {
	var list struct{ Data []struct{ ID string } }
	text, _ := c.read(ctx, "/v1/models", nil) // without a list, the first completion will say what is wrong
	if json.Unmarshal(text, &list) != nil {
		return nil
	}
	for _, model := range list.Data {
		names = append(names, model.ID)
	}
	return names
}
