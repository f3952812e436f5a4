// Package sa runs stochastic approximation schemes
//
//	η_{k+1} = η_k − γ_{k+1}·H_{η_k}(X_{k+1}),
//
// whose mean field h need not be a gradient and whose noise X may be a Markov
// chain that depends on η, and evaluates the bounds that Karimi, Miasojedow,
// Moulines and Wai proved for them ("Non-asymptotic Analysis of Biased
// Stochastic Approximation Scheme", COLT 2019).
//
// A study has four parts:
//
//   - Describe the scheme as a [Problem]: a start and a drift.
//   - [Run] replicates of it. ([Solve] makes one run with a random stop, and
//     [Trace] keeps one whole path.)
//   - Measure the [Result]. [Result.Stopped], [Result.Last] and
//     [Result.Averaged] give a [Curve] over all horizons, with error bars.
//   - Compare with theory. A [Theorem] turns [Constants] into an admissible
//     [Schedule] and a [Bound].
//
// If you have no constants, [Audit] looks for assumptions that fail and estimates
// the rest; package forecast says what a run will really do. [Problem.Transform] adds
// momentum or another rule to any problem. A result can be saved, extended and
// joined to others with [Result.Save], [Result.Extend] and [Merge]; package sweep
// does that over a grid.
//
// # Rules
//
// Functions that you pass in are called from several goroutines at once, and
// must not keep or change the slices that they are given to read. An output
// buffer comes first, is called dst, and arrives zeroed.
//
// A replicate depends only on the problem, the schedule, the seed and its own
// number, so results have the same bits for any number of workers or shards.
//
// Mistakes, including a panic in your drift, come back as errors. The package
// never prints.
//
// A run takes up to 2⁵⁰ steps and 2²⁴ replicates, and its result up to 8 GiB.
package sa
