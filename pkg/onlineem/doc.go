// Package onlineem is regularized online EM for any latent-variable model whose
// complete data follow an exponential family (Cappé and Moulines 2009, with the
// penalty of Karimi, Miasojedow, Moulines and Wai 2019):
//
//	s ← s − γ·(s − s̄(Y; θ̄(s))).
//
// A [Family] supplies the E-step s̄ and the penalized M-step θ̄. With it,
//
//   - [Fit] iterates to a fixed point on rows that can be read again,
//   - a [Stream] learns from rows as they arrive, in constant memory, and
//   - [NewProblem] gives the recursion as an [sa.Problem], to replicate, audit and forecast.
//
// EM climbs to the optimum nearest its start, and nothing here looks for a better
// one. Package emgmm adds that search, and diagnostics, for Gaussian mixtures.
//
// Results depend on the rows and the settings, not on the number of workers.
// Mistakes come back as errors, which count rows from 0, as does a panic in a
// family's function.
package onlineem
