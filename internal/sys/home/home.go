// Package home expands the ways in which people begin a path with their home folder, or with another that a variable names.
package home

import (
	"os"
	"os/user"
	"strings"
)

// Expand replaces a path's first part as a shell would, if that is ~, ~user, $NAME or ${NAME}. One that stands for
// nothing stays as it is.
func Expand(path string) string {
	first, _, _ := strings.Cut(path, "/")
	if folder := folderNamed(first); folder != "" {
		return folder + path[len(first):]
	}
	return path
}

func folderNamed(word string) string {
	if name, isVariable := strings.CutPrefix(word, "$"); isVariable {
		return os.Getenv(strings.Trim(name, "{}"))
	}
	if word == "~" {
		return os.Getenv("HOME")
	}
	if name, isUser := strings.CutPrefix(word, "~"); isUser {
		if account, err := user.Lookup(name); err == nil {
			return account.HomeDir
		}
	}
	return ""
}
