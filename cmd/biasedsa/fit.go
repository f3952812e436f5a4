package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/emgmm/dataset"
)

type fitOptions struct {
	minK, maxK         int
	settings           emgmm.Settings
	table              dataset.Options
	json               bool
	save, labels, plot string
}

func newFitCommand() *cobra.Command {
	var o fitOptions
	var k, covariance, decimal string
	var header bool
	cmd := &cobra.Command{
		Use:   "fit FILE -k K",
		Short: "Fit a Gaussian mixture to a table",
		Long: `Fit a Gaussian mixture to the numeric columns of a CSV or TSV file.

The order of a file's rows does not matter. FILE may be - for standard input:
a long pipe is fitted as it arrives, so its rows should be in random order,
unless --converge or --labels has it stored in a temporary file.`,
		Example: `  biasedsa fit penguins.csv -k 3 --columns bill_length_mm,flipper_length_mm
  biasedsa fit data.csv -k 1-6 --labels labels.csv --plot fit.png
  zcat big.csv.gz | biasedsa fit - -k 8 --json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("fit needs one FILE, or - for standard input, but got %d", len(args))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("header") {
				o.table.Header = map[bool]dataset.Header{true: dataset.HasHeader, false: dataset.NoHeader}[header]
			}
			if err := cmp.Or(o.setK(k), o.settings.Covariance.UnmarshalText([]byte(covariance)), o.setDecimal(decimal),
				checkOutputs(args[0], map[string]string{"--save": o.save, "--labels": o.labels, "--plot": o.plot})); err != nil {
				return err
			}
			return o.run(cmd, args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&k, "components", "k", "", "number of components, or a range such as 1-6 to choose from by BIC")
	flags.StringSliceVar(&o.table.Columns, "columns", nil, "columns to use, by name or by number from 1 (default: all numeric ones)")
	flags.StringVar(&covariance, "covariance", "full", "`form` of the covariances: full, diag, tied or spherical")
	flags.Uint64Var(&o.settings.Seed, "seed", 0, "seed of the starts")
	flags.BoolVar(&o.settings.Converge, "converge", false, "iterate to convergence even above 100,000 rows")
	flags.BoolVar(&header, "header", false, "say that the first row holds names, or with =false that it does not (default: detect)")
	flags.StringVar(&decimal, "decimal", "", "decimal `mark`, point or comma; the other may then group thousands (default: detect)")
	flags.BoolVar(&o.json, "json", false, "print one JSON object")
	flags.StringVar(&o.save, "save", "", "write the model to this JSON `file`")
	flags.StringVar(&o.labels, "labels", "", "write each row's line, component and its probability to this CSV `file`")
	flags.StringVar(&o.plot, "plot", "", "draw the fit to this .png, .svg or .pdf `file`")
	return cmd
}

func (o *fitOptions) setK(k string) error {
	from, to, isRange := strings.Cut(k, "-")
	if !isRange {
		to = from
	}
	var errFrom, errTo error
	o.minK, errFrom = strconv.Atoi(from)
	o.maxK, errTo = strconv.Atoi(to)
	if errFrom != nil || errTo != nil || o.minK < 1 || o.maxK < o.minK {
		return fmt.Errorf("-k is %q; give a number of components such as -k 3, or a range such as -k 1-6", k)
	}
	return nil
}

func (o *fitOptions) setDecimal(mark string) error {
	var known bool
	if o.table.Decimal, known = map[string]rune{"": 0, ".": '.', "point": '.', ",": ',', "comma": ','}[mark]; !known {
		return fmt.Errorf("--decimal is %q; it must be point or comma", mark)
	}
	return nil
}

func (o *fitOptions) run(cmd *cobra.Command, path string) error {
	in, name := cmd.InOrStdin(), "standard input"
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		in, name = f, path
	}
	reader, err := dataset.NewReader(in, o.table)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	o.settings.Columns, o.settings.K = reader.Columns(), o.maxK
	if _, err := emgmm.NewStream(o.settings); err != nil { // refuses a size before the table is read
		return fmt.Errorf("%s: %w", name, err)
	}

	rows, lines := &spool{d: len(reader.Columns())}, &spool{d: 1}
	defer rows.close()
	defer lines.close()
	job := fitJob{fitOptions: o, reader: reader, rows: rows, lines: lines, stderr: cmd.ErrOrStderr()}
	fit := job.fitStored
	if isPipe(in) && !o.settings.Converge && o.labels == "" {
		fit = job.fitPiped
	}
	report, err := fit(cmd.Context())
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return errors.Join(job.print(cmd.OutOrStdout(), report), job.writeOutputs(report.Model))
}

func isPipe(r io.Reader) bool {
	f, ok := r.(*os.File)
	if !ok {
		return true
	}
	info, err := f.Stat()
	return err != nil || !info.Mode().IsRegular()
}

// A fitJob is one table on its way to a fit.
type fitJob struct {
	*fitOptions
	reader *dataset.Reader
	rows   *spool // all of them, or the first of a pipe
	lines  *spool // where each row stood, if labels are wanted
	stderr io.Writer
}

// each calls use with every row that is left.
func (j fitJob) each(ctx context.Context, use func(row []float64) error) error {
	update, erase := newProgress(j.stderr, "reading rows")
	defer erase()
	for n := 0; ; n++ {
		if n%(1<<14) == 0 {
			if err := ctx.Err(); err != nil {
				return err
			}
			update(n, 0)
		}
		row, err := j.reader.Read()
		switch {
		case errors.Is(err, io.EOF) && n == 0:
			return fmt.Errorf("all %d rows have a gap in one of %s; choose other columns with --columns",
				j.reader.Skipped(), strings.Join(j.settings.Columns, ", "))
		case errors.Is(err, io.EOF):
			return nil
		case err == nil:
			err = use(row)
		}
		if err != nil {
			return err
		}
	}
}

// fitStored reads the whole table and then fits it.
func (j fitJob) fitStored(ctx context.Context) (*fitReport, error) {
	err := j.each(ctx, func(row []float64) error {
		if j.labels != "" {
			return cmp.Or(j.rows.add(row...), j.lines.add(float64(j.reader.Line())))
		}
		return j.rows.add(row...)
	})
	if err != nil {
		return nil, err
	}
	return j.fitRows(ctx)
}

// fitRows fits the rows that have been read.
func (j fitJob) fitRows(ctx context.Context) (*fitReport, error) {
	settings := j.settings
	var erase func()
	settings.Progress, erase = newProgress(j.stderr, "fitting")
	defer erase()
	best, all, err := emgmm.Select(ctx, j.rows, j.minK, j.maxK, settings)
	if err != nil {
		return nil, err
	}
	return j.report(best, all), nil
}
