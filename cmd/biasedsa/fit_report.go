package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
)

// A fitReport is what fit --json prints.
type fitReport struct {
	Rows    int `json:"rows"`
	Skipped int `json:"skipped"`
	K       int `json:"k"`
	*emgmm.Model
	MeanLogLik float64        `json:"mean_loglik"`
	Estimated  bool           `json:"loglik_estimated"`
	BIC        float64        `json:"bic"`
	AIC        float64        `json:"aic"`
	Converged  bool           `json:"converged"`
	Collapsed  bool           `json:"collapsed"`
	Candidates []fitCandidate `json:"candidates,omitempty"`
	Warnings   []string       `json:"warnings"`
}

type fitCandidate struct {
	K          int     `json:"k"`
	MeanLogLik float64 `json:"mean_loglik"`
	BIC        float64 `json:"bic"`
	Collapsed  bool    `json:"collapsed"`
}

func (j fitJob) report(best emgmm.Candidate, all []emgmm.Candidate) *fitReport {
	fit, score := best.Result, best.Score
	r := &fitReport{
		Rows: fit.Rows, Skipped: j.reader.Skipped(), K: len(fit.Weights), Model: fit.Model,
		MeanLogLik: score.MeanLogLik, BIC: score.BIC(), AIC: score.AIC(),
		Converged: fit.Converged, Collapsed: fit.Collapsed,
		Warnings: append([]string{}, j.reader.Notes()...),
	}
	if r.Skipped > r.Rows {
		r.Warnings = append(r.Warnings, "most rows were skipped for a gap: --columns can leave out the columns that have them")
	}
	r.Warnings = append(r.Warnings, fit.Warnings...)
	if j.minK < j.maxK {
		for _, c := range all {
			r.Candidates = append(r.Candidates, fitCandidate{len(c.Result.Weights), c.Score.MeanLogLik, c.Score.BIC(), c.Result.Collapsed})
		}
	}
	return r
}

func (j fitJob) print(w io.Writer, r *fitReport) error {
	if j.json {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(r)
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%d rows used, %d skipped for a gap\n\n", r.Rows, r.Skipped)
	if r.Candidates != nil {
		fmt.Fprintln(table, "K\tmean log-likelihood\tBIC")
		for _, c := range r.Candidates {
			fmt.Fprintf(table, "%d\t%.6f\t%.1f", c.K, c.MeanLogLik, c.BIC)
			if c.Collapsed {
				fmt.Fprint(table, " collapsed")
			}
			if c.K == r.K {
				fmt.Fprint(table, " chosen")
			}
			fmt.Fprintln(table)
		}
		fmt.Fprintln(table)
	}

	fmt.Fprint(table, "component")
	for k := range r.Weights {
		fmt.Fprintf(table, "\t%d", k)
	}
	fmt.Fprint(table, "\nweight")
	for _, weight := range r.Weights {
		fmt.Fprintf(table, "\t%.4g", weight)
	}
	for c, name := range r.Columns {
		fmt.Fprintf(table, "\n%s: mean", name)
		for k, mean := range r.Means {
			fmt.Fprintf(table, "\t%s", formatMean(mean[c], r.Covariances[k][c][c]))
		}
		fmt.Fprint(table, "\n  variance")
		for _, covariance := range r.Covariances {
			fmt.Fprintf(table, "\t%.6g", covariance[c][c])
		}
	}
	about := ""
	if r.Estimated {
		about = " (estimated as the rows went by)"
	}
	fmt.Fprintf(table, "\n\nK = %d, %v covariances: mean log-likelihood %.6f%s, BIC %.1f, AIC %.1f\n",
		r.K, r.Covariance, r.MeanLogLik, about, r.BIC, r.AIC)
	err := table.Flush()
	for _, warning := range r.Warnings {
		fmt.Fprintln(j.stderr, "warning:", warning)
	}
	return err
}

// formatMean rounds a mean to about a thousandth of the standard deviation, so
// that neither a large offset hides its digits nor rounding error adds any.
func formatMean(mean, variance float64) string {
	digits := int(math.Floor(math.Log10(math.Abs(mean)+math.SmallestNonzeroFloat64)) - math.Floor(math.Log10(variance)/2) + 4)
	if digits < 1 {
		return "0"
	}
	return fmt.Sprintf("%.*g", min(digits, 15), mean)
}
