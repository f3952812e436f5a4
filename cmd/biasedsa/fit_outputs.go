package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/google/renameio/v2"
	"gonum.org/v1/gonum/floats"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/plotting"
)

func (j fitJob) writeOutputs(model *emgmm.Model) (err error) {
	if j.save != "" {
		err = model.Save(j.save)
	}
	if j.labels != "" {
		err = errors.Join(err, j.writeLabels(model))
	}
	if j.plot != "" {
		err = errors.Join(err, j.writePlot(model))
	}
	return err
}

func (j fitJob) writeLabels(model *emgmm.Model) error {
	file, err := renameio.NewPendingFile(j.labels, renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // only a temporary file is at stake
	w := bufio.NewWriter(file)
	fmt.Fprintln(w, "line,component,probability")
	err = j.rows.blocks(func(rows emgmm.Rows, first int) error {
		lines := make([]float64, len(rows))
		responsibilities, err := model.Responsibilities(rows)
		if err = cmp.Or(err, j.lines.ReadRows(lines, first)); err != nil {
			return err
		}
		for i, r := range responsibilities {
			fmt.Fprintf(w, "%d,%d,%.6g\n", int(lines[i]), floats.MaxIdx(r), floats.Max(r))
		}
		return nil
	})
	if err = cmp.Or(err, w.Flush()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// writePlot draws the first few columns of an even sample of the rows.
func (j fitJob) writePlot(model *emgmm.Model) error {
	const maxRows, maxColumns = 2000, 6
	rows := make(emgmm.Rows, min(j.rows.n, maxRows))
	for i := range rows {
		rows[i] = make([]float64, j.rows.d)
		if err := j.rows.ReadRows(rows[i], i*j.rows.n/len(rows)); err != nil {
			return err
		}
	}
	labels, err := model.Labels(rows)
	if err != nil {
		return err
	}
	d := min(j.rows.d, maxColumns)
	leading := func(rows [][]float64) (cut [][]float64) {
		for _, row := range rows {
			cut = append(cut, row[:d])
		}
		return cut
	}
	var groups []plotting.Group
	for k, weight := range model.Weights {
		groups = append(groups, plotting.Group{
			Name: "component " + strconv.Itoa(k), Weight: weight, Mean: model.Means[k][:d], Cov: leading(model.Covariances[k][:d]),
		})
	}
	title := fmt.Sprintf("K = %d, %v covariances: %d rows, %d of %d columns", len(groups), model.Covariance, len(rows), d, j.rows.d)
	return plotting.Pairs(title, model.Columns[:d], leading(rows), labels, groups).Save(j.plot)
}
