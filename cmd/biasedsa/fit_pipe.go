package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
)

// A pipeFit fits rows that can be read only once. It keeps the first of them,
// on which it chooses K and a start. Later rows are scored just after they are
// learnt from, since they are gone by the time the final model is known.
type pipeFit struct {
	fitJob
	headRows   int
	stream     *emgmm.Stream
	candidates []emgmm.Candidate
	choice     []string  // warnings from the choice of K
	block      []float64 // rows on their way to the stream
	tailLogLik float64   // summed over the rows past the head
}

const pipeBlockRows = 4096

func (j fitJob) fitPiped(ctx context.Context) (*fitReport, error) {
	p := &pipeFit{fitJob: j, headRows: min(100_000, max(1<<14, spoolValues/j.rows.d))}
	err := j.each(ctx, func(row []float64) error {
		if p.rows.n < p.headRows {
			return p.rows.add(row...)
		}
		if p.block = append(p.block, row...); len(p.block) < pipeBlockRows*len(row) {
			return nil
		}
		return p.flush(ctx)
	})
	if err != nil {
		return nil, err
	}
	if p.stream == nil && len(p.block) == 0 { // the head was all of it
		return j.fitRows(ctx)
	}
	if err := p.flush(ctx); err != nil {
		return nil, err
	}

	var best emgmm.Candidate
	if best.Result, err = p.stream.Result(ctx); err != nil {
		return nil, err
	}
	if best.Score, err = best.Result.Score(p.rows); err != nil {
		return nil, err
	}
	best.Score.Rows = p.stream.Rows()
	best.Score.MeanLogLik = (best.Score.MeanLogLik*float64(p.rows.n) + p.tailLogLik) / float64(best.Score.Rows)
	for _, warning := range p.choice {
		if !slices.Contains(best.Result.Warnings, warning) {
			best.Result.Warnings = append(best.Result.Warnings, warning)
		}
	}
	report := j.report(best, p.candidates)
	report.Estimated = true
	return report, nil
}

// flush scores the block and hands it to the stream.
func (p *pipeFit) flush(ctx context.Context) error {
	if p.stream == nil {
		if err := p.start(ctx); err != nil {
			return err
		}
	}
	if len(p.block) == 0 {
		return nil
	}
	rows := emgmm.Rows(slices.Collect(slices.Chunk(p.block, p.rows.d)))
	p.block = p.block[:0]
	if err := p.stream.Add(ctx, rows...); err != nil {
		return err
	}
	current, err := p.stream.Result(ctx)
	if err != nil {
		return err
	}
	score, err := current.Score(rows)
	p.tailLogLik += score.MeanLogLik * float64(len(rows))
	return err
}

// start chooses K on the head, and gives the head to a new stream.
func (p *pipeFit) start(ctx context.Context) (err error) {
	settings := p.settings
	if p.minK < p.maxK {
		var best emgmm.Candidate
		if best, p.candidates, err = emgmm.Select(ctx, p.rows, p.minK, p.maxK, settings); err != nil {
			return err
		}
		settings.K = len(best.Result.Weights)
		p.choice = append(slices.Clone(best.Result.Warnings), fmt.Sprintf("K was chosen on the first %d rows of the pipe", p.rows.n))
	}
	settings.StartRows = p.headRows
	if p.stream, err = emgmm.NewStream(settings); err != nil {
		return err
	}
	return p.rows.blocks(func(rows emgmm.Rows, _ int) error { return p.stream.Add(ctx, rows...) })
}
