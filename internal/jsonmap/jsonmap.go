// Package jsonmap combines JSON objects that are held as maps. It changes none that it is given.
package jsonmap

import "maps"

// Merged returns base with the fields of over laid on it. Objects within both are merged too.
func Merged(base, over map[string]any) map[string]any {
	both := make(map[string]any, len(base)+len(over))
	maps.Copy(both, base)
	for key, value := range over {
		lower, lowerNests := both[key].(map[string]any)
		if upper, nests := value.(map[string]any); nests && lowerNests {
			value = Merged(lower, upper)
		}
		both[key] = value
	}
	return both
}

// Without returns object without the field at a path of keys.
func Without(object map[string]any, path []string) map[string]any {
	rest := maps.Clone(object)
	if len(path) == 1 {
		delete(rest, path[0])
	} else if inner, nests := rest[path[0]].(map[string]any); nests {
		rest[path[0]] = Without(inner, path[1:])
	}
	return rest
}
