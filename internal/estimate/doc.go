// Package estimate holds the numerical estimators behind sa.Audit: suprema and
// Lipschitz constants by search, derivatives with error bars, trade-offs between
// two constants, and the memory and tails of a series. It knows nothing of
// stochastic approximation.
package estimate
