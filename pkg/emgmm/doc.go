// Package emgmm fits Gaussian mixtures by regularized online EM.
//
// # Your data
//
// [Fit] fits a mixture with full, diagonal, tied or spherical covariances to a
// table, and [Select] chooses the number of components by BIC. A [Stream] takes
// rows as they arrive, in constant memory, and can follow a drift. Each gives a
// [Result]: a [Model], which scores, labels and samples, and warnings, which
// deserve reading. Package dataset reads tables from files.
//
// Starts and regularization are relative to each column's own location and
// spread, so a change of units changes a fit only by those units. A fit depends
// on the rows and the [Settings] alone, not on the number of workers.
//
// # The theory
//
// [ROEM] is the model of Karimi, Miasojedow, Moulines and Wai (COLT 2019): M
// normals of unit variance on the line. It gives an [sa.Problem] with exact
// oracles, on a known [Law] or a finite data set. [Scheme] gives one for a
// multivariate mixture, which the paper's Corollary 1 does not cover.
//
// Mistakes come back as errors, which count rows, columns and components from 0.
// The package never prints. A mixture may have up to 256 components and 1000
// columns; docs/mixtures.md gives the method and the other limits.
package emgmm
