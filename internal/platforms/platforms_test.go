// Package platforms holds the source to the platforms that CI cannot run.
package platforms

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Checking types from source takes seconds, where a cross build of every dependency takes minutes.
func TestTheCommandTypeChecksOnOtherPlatforms(t *testing.T) {
	for _, system := range []string{"linux", "darwin"} {
		config := &packages.Config{
			Mode:    packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax,
			Context: t.Context(),
			Env:     append(os.Environ(), "GOOS="+system, "GOARCH=arm64", "CGO_ENABLED=0"),
		}
		loaded, err := packages.Load(config, "../../cmd/capbench")
		if err != nil || len(loaded) != 1 {
			t.Fatalf("%s: loaded %d packages: %v", system, len(loaded), err)
		}
		for each := range packages.Postorder(loaded) {
			for _, problem := range each.Errors {
				t.Errorf("%s/arm64: %v", system, problem)
			}
		}
	}
}
