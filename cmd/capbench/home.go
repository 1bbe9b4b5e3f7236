package main

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/capbench/capbench/internal/sys/home"
)

// expandHomeIn does for the flags that take a path what a shell does not, after an equals sign or inside quotes.
func expandHomeIn(flags *pflag.FlagSet) {
	flags.Visit(func(flag *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(flag); !slices.Contains([]string{"FILE", "DIR", "PATH", "PROGRAM", "MODEL"}, kind) {
			return
		}
		list, isList := flag.Value.(pflag.SliceValue)
		if !isList {
			_ = flag.Value.Set(home.Expand(flag.Value.String())) // it is text
			return
		}
		paths := list.GetSlice()
		for i, path := range paths {
			paths[i] = home.Expand(path)
		}
		_ = list.Replace(paths)
	})
}
