package hub_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models/internal/hub"
)

var weights = bytes.Repeat([]byte("0123456789"), 10_000)

// A troubledHub answers each request with the next of its troubles, and then properly.
type troubledHub struct {
	mutex    sync.Mutex
	troubles []http.HandlerFunc
	asked    []string
}

func serve(t *testing.T, troubles ...http.HandlerFunc) *troubledHub {
	troubled := &troubledHub{troubles: troubles}
	server := httptest.NewServer(troubled)
	t.Cleanup(server.Close)
	for _, name := range strings.Fields("HF_HUB_CACHE HUGGINGFACE_HUB_CACHE HF_TOKEN HF_TOKEN_PATH HUGGING_FACE_HUB_TOKEN HF_HUB_OFFLINE TRANSFORMERS_OFFLINE") {
		t.Setenv(name, "")
	}
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_ENDPOINT", server.URL)
	return troubled
}

func (h *troubledHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mutex.Lock()
	h.asked = append(h.asked, strings.Join(strings.Fields(r.Method+" "+r.Header.Get("Range")+" "+r.Header.Get("Authorization")), " "))
	answer := properly
	if len(h.troubles) > 0 {
		answer, h.troubles = h.troubles[0], h.troubles[1:]
	}
	h.mutex.Unlock()
	w.Header().Set("X-Repo-Commit", strings.Repeat("a", 40))
	w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(weights)))
	answer(w, r)
}

func (h *troubledHub) want(t *testing.T, requests ...string) {
	t.Helper()
	path, err := hub.Open("owner/model", nil).Fetch(t.Context(), "weights")
	testkit.Must(t, err)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !bytes.Equal(testkit.Read(t, path), weights) || !slices.Equal(h.asked, requests) {
		t.Errorf("the Hub was asked %q, want %q and the whole file", h.asked, requests)
	}
}

func properly(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(weights))
}

func busy(header, value string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(header, value)
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

// only sends the start of a file that it says is whole.
func only(start []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(weights)))
		_, _ = w.Write(start)
	}
}

func TestABusyHubIsWaitedForAndABrokenDownloadGoesOn(t *testing.T) {
	troubled := serve(t, busy("Retry-After", "1"), properly, busy("RateLimit", `"resolvers";r=0;t=0`), only(weights[:400]))
	began := time.Now()
	troubled.want(t, "HEAD", "HEAD", "GET", "GET", "GET bytes=400-")
	if waited := time.Since(began); waited < time.Second {
		t.Errorf("it waited %v of the second that was asked for", waited)
	}
}

func TestAServerWithoutRangesStartsOver(t *testing.T) {
	serve(t, properly, only(weights[:400]), only(weights)).want(t, "HEAD", "GET", "GET bytes=400-")
}

func TestAnInterruptedDownloadIsTakenUpByTheNextCommand(t *testing.T) {
	for start, requests := range map[string][]string{
		string(weights[:400]): {"HEAD", "GET", "HEAD", "GET bytes=400-"},
		"spoiled":             {"HEAD", "GET", "HEAD", "GET bytes=7-", "GET"},
	} {
		troubled := serve(t, properly, only([]byte(start)))
		ctx, interrupt := context.WithCancel(t.Context())
		if _, err := hub.Open("owner/model", func(string, int64, int64) { interrupt() }).Fetch(ctx, "weights"); err == nil {
			t.Error("the interrupted download succeeded")
		}
		interrupt()
		troubled.want(t, requests...)
	}
}

func TestALongWaitIsLeftToTheUser(t *testing.T) {
	serve(t, busy("Retry-After", time.Now().Add(2*time.Hour).UTC().Format(http.TimeFormat)))
	_, err := hub.Open("owner/model", nil).Fetch(t.Context(), "weights")
	testkit.WantText(t, fmt.Sprint(err), "429", "asks for a wait of")
}

func TestTheOlderVariablesAreRead(t *testing.T) {
	troubled := serve(t)
	t.Setenv("HUGGING_FACE_HUB_TOKEN", "mine")
	t.Setenv("TRANSFORMERS_OFFLINE", "1")
	_, err := hub.Open("owner/model", nil).Fetch(t.Context(), "weights")
	testkit.WantText(t, fmt.Sprint(err), "TRANSFORMERS_OFFLINE is set")
	t.Setenv("HF_HUB_OFFLINE", "0")
	troubled.want(t, "HEAD Bearer mine", "GET Bearer mine")
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	troubled.want(t, "HEAD Bearer mine", "GET Bearer mine", "HEAD")
}
