package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// checkOutputs refuses, before a long run, output files that would fail or
// destroy something. It takes them by flag; an empty path means none.
func checkOutputs(input string, outputs map[string]string) error {
	source, _ := os.Stat(input) // a missing input is reported when it is opened
	flagOf := map[string]string{}
	for _, flag := range slices.Sorted(maps.Keys(outputs)) {
		path := outputs[flag]
		if path == "" {
			continue
		}
		folder, folderErr := os.Stat(filepath.Dir(path))
		existing, existingErr := os.Stat(path)
		switch {
		case flag == "--plot" && !slices.Contains([]string{".png", ".svg", ".pdf"}, strings.ToLower(filepath.Ext(path))):
			return fmt.Errorf("%s %s: the name must end in .png, .svg or .pdf", flag, path)
		case folderErr != nil || !folder.IsDir():
			return fmt.Errorf("%s %s: there is no folder %s", flag, path, filepath.Dir(path))
		case existingErr == nil && !existing.Mode().IsRegular():
			return fmt.Errorf("%s %s: that is a folder or a device, not a file", flag, path)
		case existingErr == nil && os.SameFile(existing, source):
			return fmt.Errorf("%s %s: that would overwrite the input", flag, path)
		case flagOf[filepath.Clean(path)] != "":
			return fmt.Errorf("%s and %s both name %s", flagOf[filepath.Clean(path)], flag, path)
		}
		flagOf[filepath.Clean(path)] = flag
	}
	return nil
}
