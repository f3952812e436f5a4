package reproduce

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/biasedsa/biasedsa/internal/jupyter"
	"github.com/biasedsa/biasedsa/internal/record"
)

const indexName = "index.html"

//go:embed index.html.tmpl
var indexSource string

var indexTemplate = template.Must(template.New(indexName).Funcs(template.FuncMap{
	// A file's name may hold characters such as # and ? that a link must not.
	"link": func(name string) string { return (&url.URL{Path: name}).String() },
}).Parse(indexSource))

// Index returns the path of the page that lists every claim and figure.
func (r *Run) Index() string { return filepath.Join(r.settings.Out, indexName) }

func (r *Run) writeIndex() error {
	var page bytes.Buffer
	if err := indexTemplate.Execute(&page, map[string]any{"Results": r.results, "Pending": r.pending}); err != nil {
		return err
	}
	return r.write(indexName, page.Bytes())
}

func (r *Run) writePages(name string, e jupyter.Execution) error {
	return errors.Join(r.write(name+extension, e.Notebook), r.write(name+".html", e.HTML))
}

// writeFigures copies the figures that a notebook recorded, under names made of
// their order and title, in place of those from an earlier run.
func (r *Run) writeFigures(name, records string, entries []record.Entry) ([]record.Figure, error) {
	dir := name + "_figures"
	if err := removeFigures(filepath.Join(r.settings.Out, dir)); err != nil {
		return nil, err
	}
	var figures []record.Figure
	for _, e := range entries {
		if e.Figure == nil {
			continue
		}
		stem := path.Join(dir, figureName(len(figures)+1, e.Figure.Title))
		f := record.Figure{Title: e.Figure.Title, PNG: stem + ".png", PDF: stem + ".pdf"}
		for to, from := range map[string]string{f.PNG: e.Figure.PNG, f.PDF: e.Figure.PDF} {
			data, err := os.ReadFile(filepath.Join(records, from))
			if err != nil {
				return nil, err
			}
			if err := r.write(to, data); err != nil {
				return nil, err
			}
		}
		figures = append(figures, f)
	}
	return figures, nil
}

var (
	nameWord   = regexp.MustCompile(`[a-z0-9]+`)
	figureFile = regexp.MustCompile(`^\d{2,}(_[a-z0-9]+)*\.(png|pdf)$`)
)

// figureName returns a name that any file system, and LaTeX, accepts.
func figureName(number int, title string) string {
	const maxWords, maxLength = 8, 80
	words := append([]string{fmt.Sprintf("%02d", number)}, nameWord.FindAllString(strings.ToLower(title), maxWords)...)
	name := strings.Join(words, "_")
	return strings.TrimSuffix(name[:min(len(name), maxLength)], "_")
}

// removeFigures removes the files in dir that are named as figureName would.
func removeFigures(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if figureFile.MatchString(e.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

func (r *Run) write(name string, data []byte) error {
	name = filepath.Join(r.settings.Out, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(name, data, 0o666)
}
