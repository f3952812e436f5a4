// Package emgmm fits Gaussian mixtures by regularized online EM.
//
// [ROEM] is the model of Karimi, Miasojedow, Moulines and Wai (COLT 2019): M
// normals of unit variance on the line. It gives an [sa.Problem] with exact
// oracles, on a known [Law] or a finite data set.
package emgmm
