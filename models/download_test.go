package models_test

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

const (
	hubID     = "owner/model"
	hubCommit = "0123456789abcdef0123456789abcdef01234567"
)

// fakeHub serves a folder as the Hub does: small files itself, and weights by a redirect to another host.
type fakeHub struct {
	*httptest.Server
	home string

	mutex      sync.Mutex
	token      string // that it demands
	corrupt    bool
	downloaded []string
}

func newHub(t *testing.T, dir string) *fakeHub {
	hub := &fakeHub{home: t.TempDir()}
	serve := func(w http.ResponseWriter, r *http.Request, data []byte) {
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		if r.Method == http.MethodGet {
			hub.downloaded = append(hub.downloaded, path.Base(r.URL.Path))
			_, _ = w.Write(data)
		}
	}
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hub.mutex.Lock()
		defer hub.mutex.Unlock()
		if r.Header.Get("Authorization") != "" {
			t.Error("the token went to another host")
		}
		data, _ := os.ReadFile(filepath.Join(dir, path.Base(r.URL.Path)))
		if hub.corrupt {
			data[len(data)-1]++
		}
		serve(w, r, data)
	}))
	hub.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hub.mutex.Lock()
		defer hub.mutex.Unlock()
		name := path.Base(r.URL.Path)
		data, err := os.ReadFile(filepath.Join(dir, name))
		w.Header().Set("X-Repo-Commit", hubCommit)
		switch {
		case hub.token != "" && r.Header.Get("Authorization") != "Bearer "+hub.token:
			w.WriteHeader(http.StatusUnauthorized)
		case err != nil || !strings.HasPrefix(r.URL.Path, "/"+hubID+"/resolve/"):
			w.WriteHeader(http.StatusNotFound)
		case strings.HasSuffix(name, ".safetensors"):
			w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
			w.Header().Set("X-Linked-Size", strconv.Itoa(len(data)))
			http.Redirect(w, r, store.URL+"/"+name, http.StatusFound)
		default:
			w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data))))
			serve(w, r, data)
		}
	}))
	t.Cleanup(store.Close)
	t.Cleanup(hub.Close)
	for _, name := range []string{"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE"} {
		t.Setenv(name, "")
	}
	t.Setenv("HF_HOME", hub.home)
	t.Setenv("HF_ENDPOINT", hub.URL+"/")
	return hub
}

func (h *fakeHub) with(change func()) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	change()
}

func (h *fakeHub) downloads() (names []string) {
	h.with(func() { names = slices.Clone(h.downloaded) })
	return names
}

func TestAShardedModelLandsInTheStandardCacheAndIsFetchedOnce(t *testing.T) {
	source := testkit.Data(t, "checkpoints", "mistral")
	hub := newHub(t, source)
	repo := filepath.Join(hub.home, "hub", "models--owner--model")
	if got, want := testkit.Model(t, hubID).Dir, filepath.Join(repo, "snapshots", hubCommit); got != want {
		t.Fatalf("the model is in %s, want %s", got, want)
	}
	shards, _ := filepath.Glob(filepath.Join(source, "model-*"))
	link, err := os.Readlink(filepath.Join(repo, "snapshots", hubCommit, filepath.Base(shards[0])))
	if want := fmt.Sprintf("../../blobs/%x", sha256.Sum256(testkit.Read(t, shards[0]))); link != want {
		t.Errorf("the first shard links to %q (%v), want %q", link, err, want)
	}
	if ref := string(testkit.Read(t, filepath.Join(repo, "refs", "main"))); ref != hubCommit {
		t.Errorf("refs/main is %q", ref)
	}

	testkit.Model(t, hubID)
	testkit.Model(t, hubID+"@"+hubCommit)
	if got := hub.downloads(); len(got) != len(shards)+2 {
		t.Errorf("downloaded %v, want the config, the index and each of %d shards once", got, len(shards))
	}
	hub.Close()
	testkit.Model(t, hubID) // the Hub is out of reach
	t.Setenv("HF_HUB_OFFLINE", "1")
	testkit.Model(t, hubID)
}

func TestOfflineAsksNothing(t *testing.T) {
	hub := newHub(t, testkit.Data(t, "checkpoints", "llama"))
	t.Setenv("HF_HUB_OFFLINE", "True")
	testkit.WantError(t, openError(t, hubID), problem.ExitBadInput, hubID, "HF_HUB_OFFLINE")
	if got := hub.downloads(); got != nil {
		t.Errorf("downloaded %v", got)
	}
}

func TestTheTokenAndTheCacheVariableAreHonoured(t *testing.T) {
	hub, cache := newHub(t, testkit.Data(t, "checkpoints", "llama")), t.TempDir()
	hub.with(func() { hub.token = "letmein" })
	t.Setenv("HF_HUB_CACHE", cache)
	testkit.WantError(t, openError(t, hubID), problem.ExitBadInput, "HF_TOKEN")
	t.Setenv("HF_TOKEN", "letmein")
	if dir := testkit.Model(t, hubID).Dir; !strings.HasPrefix(dir, cache) {
		t.Errorf("the model is in %s", dir)
	}
	testkit.WantError(t, openError(t, "owner/mistyped"), problem.ExitBadInput, "check the spelling")
}

func TestACorruptDownloadLeavesNothingAndCanBeRepeated(t *testing.T) {
	hub := newHub(t, testkit.Data(t, "checkpoints", "llama"))
	hub.with(func() { hub.corrupt = true })
	testkit.WantError(t, openError(t, hubID), problem.ExitIncomplete, "digest")
	if blobs, _ := filepath.Glob(filepath.Join(hub.home, "hub", "*", "blobs", "*")); len(blobs) != 1 {
		t.Errorf("the cache holds %v, want only the config", blobs)
	}
	hub.with(func() { hub.corrupt = false })
	testkit.Model(t, hubID)
}

func TestAModelIsRefusedBeforeItsWeightsAreDownloaded(t *testing.T) {
	hub := newHub(t, checkpoint(t, "llama", keys{"model_type": "gemma3"}))
	testkit.WantError(t, openError(t, hubID), problem.ExitRefused, "gemma3")
	if got := hub.downloads(); !slices.Equal(got, []string{"config.json"}) {
		t.Errorf("downloaded %v", got)
	}
}
