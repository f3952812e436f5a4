package inline

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/janpfeifer/gonb/gonbui"
	"github.com/janpfeifer/gonb/gonbui/comms"
	"github.com/janpfeifer/gonb/gonbui/protocol"

	"github.com/biasedsa/biasedsa/pkg/plotting"
)

// A Slider is a labelled control for a real number.
type Slider struct {
	Label string
	// It runs from Min to Max in about 100 round steps, and starts at Value.
	Min, Max, Value float64
	// Log spaces the steps evenly in the logarithm.
	Log bool
}

// Explore shows the figure that draw makes from the sliders' values, which it
// gets in the sliders' order.
//
// If live is true and the notebook is open in a browser, Explore shows the
// sliders and redraws the figure as they move. An error in draw, from [Must] or
// [Check], then takes the figure's place. The kernel is busy until the reader
// presses Stop, interrupts it or leaves the page, so keep live false in a notebook
// that should run through. Otherwise, and where GoNB cannot connect sliders, as
// behind HTTPS or a base URL, Explore shows one figure, for the starting values.
func Explore(live bool, sliders []Slider, draw func(values []float64) *plotting.Figure) {
	if len(sliders) == 0 || draw == nil {
		fail(errors.New("inline: Explore needs a slider and a function to draw"))
	}
	tracks, start := make([]track, len(sliders)), make([]int, len(sliders))
	for i, s := range sliders {
		tracks[i] = Must(newTrack(s))
		start[i] = tracks[i].Start
	}
	if live && gonbui.IsNotebook && recordDir() == "" && os.Getenv(protocol.GONB_JUPYTER_KERNEL_ID_ENV) != "" {
		exploreLive(tracks, start, draw)
		return
	}
	Show(draw(valuesAt(tracks, start)))
	Printf("%s", describe(tracks, start))
}

// A track is the values that a slider can take. The page's template reads its
// exported fields.
type track struct {
	Label       string
	Texts       []string
	Start, Last int
	values      []float64
}

func newTrack(s Slider) (track, error) {
	switch {
	case !(s.Min < s.Max) || math.IsInf(s.Max-s.Min, 0):
		return track{}, fmt.Errorf("inline: slider %q runs from %g to %g, want finite Min < Max", s.Label, s.Min, s.Max)
	case !(s.Min <= s.Value && s.Value <= s.Max):
		return track{}, fmt.Errorf("inline: slider %q starts at %g, want a Value from %g to %g", s.Label, s.Value, s.Min, s.Max)
	case s.Log && s.Min <= 0:
		return track{}, fmt.Errorf("inline: slider %q is logarithmic, so Min must be positive, not %g", s.Label, s.Min)
	}
	const steps = 100
	t := track{Label: s.Label, values: []float64{s.Min, s.Value, s.Max}}
	for i := 1.0; i < steps; i++ {
		gap := (s.Max - s.Min) / steps
		v := s.Min + i*gap
		if s.Log {
			gap = (math.Log(s.Max) - math.Log(s.Min)) / steps
			v = math.Exp(math.Log(s.Min) + i*gap)
			gap *= v
		}
		// Keep the digits down to the first that a step changes.
		unit := math.Pow(10, math.Floor(math.Log10(gap)+1e-9))
		v, _ = strconv.ParseFloat(number(math.Round(v/unit)*unit+0, 14), 64)
		if s.Min < v && v < s.Max {
			t.values = append(t.values, v)
		}
	}
	slices.Sort(t.values)
	t.values = slices.Compact(t.values)
	t.Start, t.Last = slices.Index(t.values, s.Value), len(t.values)-1
	for _, v := range t.values {
		t.Texts = append(t.Texts, number(v, 6))
	}
	return t, nil
}

func valuesAt(tracks []track, positions []int) []float64 {
	values := make([]float64, len(tracks))
	for i, t := range tracks {
		values[i] = t.values[positions[i]]
	}
	return values
}

func describe(tracks []track, positions []int) string {
	settings := make([]string, len(tracks))
	for i, t := range tracks {
		settings[i] = t.Label + " = " + t.Texts[positions[i]]
	}
	return strings.Join(settings, ", ")
}

//go:embed slider.html.tmpl
var sliderHTML string

// controls holds the latest state of the sliders in the browser.
type controls struct {
	tracks  []track
	changed chan struct{}

	mu     sync.Mutex
	latest controlState
}

type controlState struct {
	Order     int // messages can overtake each other
	Positions []int
	Stop      bool
	heard     time.Time
}

func (c *controls) receive(_, message string) {
	var s controlState
	if json.Unmarshal([]byte(message), &s) != nil || len(s.Positions) != len(c.tracks) {
		return
	}
	for i, t := range c.tracks {
		s.Positions[i] = min(max(s.Positions[i], 0), t.Last)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.Order > c.latest.Order && !c.latest.Stop {
		s.heard = time.Now()
		c.latest = s
	}
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *controls) state() controlState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

// The page reports once a second. These are how long the sliders wait for its
// first word, and for a later one.
var firstWord, laterWord = 4 * time.Second, 10 * time.Second

const (
	unreachable = "The sliders cannot reach the kernel. GoNB connects them only at http://localhost or http://127.0.0.1, " +
		"not behind HTTPS or a base URL, as on JupyterHub and Binder. " +
		"There, change their values in the code. On localhost, reload the page and run the cell again."
	pageLost = "The sliders stopped when the page fell silent. Run the cell to start them again."
)

func exploreLive(tracks []track, shown []int, draw func([]float64) *plotting.Figure) {
	ctx, id := Context(), "sliders-"+gonbui.UniqueId()
	c := &controls{tracks: tracks, changed: make(chan struct{}, 1)}
	comms.Subscribe(id, func(address, message string) {
		c.receive(address, message)
		comms.Send(id, "alive")
	})
	var page strings.Builder
	Check(template.Must(template.New("").Parse(sliderHTML)).Execute(&page,
		map[string]any{"ID": id, "Sliders": tracks, "Unreachable": unreachable}))
	send(&protocol.DisplayData{Data: content{protocol.MIMETextHTML: page.String()}, DisplayID: id})

	redraw := func() {
		d := tryFigure(draw, valuesAt(tracks, shown))
		d.DisplayID = id + "-figure"
		send(d)
	}
	redraw()
	silence, remark := time.After(firstWord), ""
	for stop := false; !stop; {
		select {
		case <-ctx.Done():
			stop = true
		case <-silence:
			switch s := c.state(); {
			case s.Order == 0:
				stop, remark = true, "\n"+unreachable
			case time.Since(s.heard) > laterWord:
				stop, remark = true, "\n"+pageLost
			}
			silence = time.After(laterWord / 10)
		case <-c.changed:
			s := c.state()
			if stop = s.Stop; !slices.Equal(s.Positions, shown) {
				shown = s.Positions
				redraw()
			}
		}
	}
	// Dead controls would mislead, so their last values replace them.
	send(&protocol.DisplayData{Data: content{protocol.MIMETextPlain: describe(tracks, shown) + remark}, DisplayID: id})
}

// tryFigure returns the output for the figure, or for the error that stopped it.
func tryFigure(draw func([]float64) *plotting.Figure, values []float64) (d *protocol.DisplayData) {
	redrawing.Store(true)
	defer func() {
		redrawing.Store(false)
		switch r := recover().(type) {
		case nil:
		case failure:
			text := "Error: " + r.Error()
			if errors.Is(r.error, context.Canceled) {
				text = "Interrupted."
			}
			d = &protocol.DisplayData{Data: content{protocol.MIMETextPlain: text}}
		default:
			panic(r)
		}
	}()
	return figureOutput(draw(values))
}
