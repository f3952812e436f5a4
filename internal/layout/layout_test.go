// Package layout_test keeps the imports pointing one way.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/biasedsa/biasedsa/"

// imports lists, for each matching package, the given field of go list.
func imports(t *testing.T, field, pattern string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+pattern).Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %s found nothing: %v", pattern, err)
	}
	graph := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		paths := strings.Fields(line)
		graph[paths[0]] = paths[1:]
	}
	return graph
}

func TestImportsPointOneWay(t *testing.T) {
	display := []string{"pkg/plotting", "gonum.org/v1/plot", "github.com/janpfeifer/gonb", "github.com/spf13/cobra", "github.com/schollz/progressbar"}
	for pattern, forbidden := range map[string][]string{
		"pkg/sa/...":       append([]string{"pkg/emgmm", "pkg/pg"}, display...),
		"pkg/emgmm/...":    append([]string{"pkg/pg"}, display...),
		"pkg/pg/...":       append([]string{"pkg/emgmm"}, display...),
		"pkg/plotting/...": {"pkg/emgmm", "pkg/pg"},
	} {
		for pkg, deps := range imports(t, "Deps", pattern) {
			for _, dep := range deps {
				if slices.ContainsFunc(forbidden, func(prefix string) bool { return strings.HasPrefix(dep, prefix) }) {
					t.Errorf("%s depends on %s", pkg, dep)
				}
			}
		}
	}
}

func TestOnlyInlineImportsGoNB(t *testing.T) {
	for pkg, direct := range imports(t, "Imports", "...") {
		if pkg != "pkg/plotting/inline" && strings.Contains(strings.Join(direct, " "), "janpfeifer/gonb") {
			t.Errorf("%s imports GoNB", pkg)
		}
	}
}
