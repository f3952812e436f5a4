package main

import (
	"strings"
	"testing"
)

func TestProgressIsSilentOffTerminal(t *testing.T) {
	var log strings.Builder
	update, erase := newProgress(&log, "work")
	update(1, 2)
	erase()
	if log.Len() > 0 {
		t.Errorf("wrote %q to a log", log.String())
	}
}
