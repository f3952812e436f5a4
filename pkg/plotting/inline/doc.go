// Package inline shows figures, tables, claims, progress and sliders in a GoNB
// notebook.
//
//	ctx := inline.Context()
//	settings.Progress = inline.Progress("running")
//	result := inline.Must(sa.Run(ctx, problem, settings))
//	…
//	inline.Show(plotting.LogLog("Error").Curve("simulated", curve))
//	inline.Claims(inline.Close("the rate is −1/2", rate, -0.5).Within(0.05))
//
// Each call returns once the kernel has taken its output, so outputs keep their
// order and none is lost when the cell ends. Jupyter does not order standard
// output against them: use [Printf] instead of [fmt.Printf].
//
// The package is for cells and short programs, so its functions return no
// errors. They print the error and exit with status 1, which fails the cell.
//
// Outside a notebook, figures are saved in the folder "figures", text and
// tables go to standard output, and progress goes to the terminal.
package inline
