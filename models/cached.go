package models

import "github.com/capbench/capbench/models/internal/hub"

// Cached returns the folder that the Hugging Face cache has for a model's id, or "" if it has none. It asks no server.
func Cached(id string) string {
	if !hub.IsID(id) {
		return ""
	}
	return hub.Open(id, nil).Snapshot()
}
