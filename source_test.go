package biasedsa

import (
	"io/fs"
	"os"
	"regexp"
	"testing"
)

func TestSourceHoldsTheDataThatNotebooksRead(t *testing.T) {
	notebooks, err := fs.Glob(Source(), "notebooks/*.ipynb")
	if err != nil || len(notebooks) == 0 {
		t.Fatalf("notebooks %v, error %v", notebooks, err)
	}
	dataFile := regexp.MustCompile(`data/\w+\.\w+`)
	for _, notebook := range notebooks {
		text, err := fs.ReadFile(Source(), notebook)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range dataFile.FindAllString(string(text), -1) {
			_, errDisk := os.Stat("notebooks/" + name)
			if _, err := fs.Stat(Source(), "notebooks/"+name); err != nil && errDisk == nil {
				t.Errorf("%s reads %s, so workspaces need it: add it to source.go", notebook, name)
			}
		}
	}
}
