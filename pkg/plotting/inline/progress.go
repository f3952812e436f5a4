package inline

import (
	"fmt"
	"html"
	"os"
	"sync"
	"time"

	"github.com/janpfeifer/gonb/gonbui"
	"github.com/janpfeifer/gonb/gonbui/protocol"
	"golang.org/x/term"
)

// redrawEvery is also how long work runs before its bar first appears.
const redrawEvery = 200 * time.Millisecond

// bar is the one progress bar of a cell, which all its runs take turns to use.
var bar struct {
	sync.Mutex
	id      string
	visible bool
}

// Progress returns a callback for a Progress setting that draws a bar with the
// given label. The bar goes when done reaches total, and the callback can serve
// one run after another. Notebooks run by "biasedsa reproduce" get no bar.
func Progress(label string) func(done, total int) {
	if recordDir() != "" || !gonbui.IsNotebook && !term.IsTerminal(int(os.Stderr.Fd())) {
		return func(int, int) {}
	}
	drawn := time.Now()
	return func(done, total int) {
		if done >= total {
			eraseProgress()
			return
		}
		bar.Lock()
		defer bar.Unlock()
		if time.Since(drawn) < redrawEvery || redrawing.Load() {
			return
		}
		drawn, bar.visible = time.Now(), true
		percent := int(100 * float64(done) / float64(total))
		drawBar(fmt.Sprintf("%s %d%%", label, percent), content{protocol.MIMETextHTML: fmt.Sprintf(
			`<div %s><progress value="%d" max="100" style="width:16em;vertical-align:middle"></progress> %s %[2]d%%</div>`,
			noMath, percent, html.EscapeString(label))})
	}
}

func eraseProgress() {
	bar.Lock()
	defer bar.Unlock()
	if bar.visible {
		bar.visible = false
		drawBar("", content{})
	}
}

// drawBar replaces the bar with the line, on a terminal, or with the output.
func drawBar(line string, output content) {
	if !gonbui.IsNotebook {
		fmt.Fprint(os.Stderr, "\r\x1b[K", line)
		return
	}
	if bar.id == "" {
		bar.id = gonbui.UniqueId()
	}
	gonbui.SendData(&protocol.DisplayData{Data: output, DisplayID: bar.id})
	gonbui.Sync()
}
