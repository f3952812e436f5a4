// Package plotting draws figures fit for a paper in a line or two.
//
//	err := plotting.LogLog("Theorem 1").Labels("n", "E‖h(η_{N})‖²").
//		Curve("simulated", curve).Bound("bound", bound).Slope("n^{−1/2}", -0.5).
//		Save("theorem1.pdf")
//
// [New] and [LogLog] start a figure, whose methods add series to it and can be
// chained. [HeatMap], [Policy], [Diagram] and [Pairs] make whole figures, and
// [Panels] sets figures side by side. Package inline shows them in a notebook.
//
// # Errors
//
// A figure keeps the first mistake made in building it, and [Figure.Save] and
// [Figure.Encode] return it. Slices are copied when they are added; functions
// are called when the figure is drawn.
//
// # Labels and colours
//
// Text is Unicode, in which _{…} is a subscript and ^{…} a superscript. Without
// braces, _ and ^ stand for themselves. A series with an empty label stays out
// of the legend. Each series takes the next colour of a palette that is safe
// for colour-blind readers, except that series with one label share a colour
// and a line of the legend. A [Style] overrides this. The legend goes where
// nothing is drawn, or else under the axes.
//
// # Values that an axis cannot show
//
// Infinities, NaN, and zeros or negative numbers on a logarithmic axis are
// marked at the edge of the axes, and the legend explains the marks.
package plotting
