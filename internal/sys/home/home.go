// Package home expands the ~ with which people write their home folder.
package home

import (
	"os"
	"strings"
)

// Expand replaces a leading "~/", or a lone "~", as a shell would.
func Expand(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}
