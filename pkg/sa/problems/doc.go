// Package problems holds small stochastic approximation problems whose
// constants are proved, for watching the theorems hold and for testing.
//
// Each comes with exact oracles. The constants hold for every η, but V0n
// belongs to the problem's own Eta0: if you move the start, update it.
package problems
