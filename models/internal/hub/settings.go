package hub

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/capbench/capbench/internal/sys/home"
)

// settings are the variables that Hugging Face's own client reads, with its defaults.
type settings struct {
	endpoint  string
	cache     string
	token     string
	offlineBy string // the variable that forbids the network, if one does
	// How long a download may go without a byte, and the Hub take to describe a file.
	patience, describePatience time.Duration
}

func settingsFromEnv() settings {
	root := cmp.Or(envPath("HF_HOME"), filepath.Join(cmp.Or(envPath("XDG_CACHE_HOME"), home.Expand("~/.cache")), "huggingface"))
	s := settings{
		endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		cache:    cmp.Or(envPath("HF_HUB_CACHE"), envPath("HUGGINGFACE_HUB_CACHE"), filepath.Join(root, "hub")),
		patience: envSeconds("HF_HUB_DOWNLOAD_TIMEOUT", time.Minute), describePatience: envSeconds("HF_HUB_ETAG_TIMEOUT", 20*time.Second),
	}
	offline := "HF_HUB_OFFLINE"
	if os.Getenv(offline) == "" {
		offline = "TRANSFORMERS_OFFLINE"
	}
	if isOn(offline) {
		s.offlineBy = offline
	}
	if !isOn("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		saved, _ := os.ReadFile(cmp.Or(envPath("HF_TOKEN_PATH"), filepath.Join(root, "token"))) // most users have none
		s.token = cmp.Or(strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))), strings.TrimSpace(string(saved)))
	}
	return s
}

func isOn(name string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv(name)))
}

func envSeconds(name string, otherwise time.Duration) time.Duration {
	seconds, _ := strconv.ParseUint(os.Getenv(name), 10, 31)
	return cmp.Or(time.Duration(seconds)*time.Second, otherwise)
}

// envPath expands ~ and variables, and like Python leaves a variable that is not set as it is.
func envPath(name string) string {
	return os.Expand(home.Expand(os.Getenv(name)), func(inner string) string { return cmp.Or(os.Getenv(inner), "$"+inner) })
}
