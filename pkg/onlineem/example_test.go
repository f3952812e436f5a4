package onlineem_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/biasedsa/biasedsa/pkg/onlineem"
	"github.com/biasedsa/biasedsa/pkg/sa"
)

// poissons is a mixture of two Poisson laws.
type poissons struct{ weights, rates [2]float64 }

// The statistics are the means of r_k and of r_k·y, for each component's responsibility r_k.
var family = onlineem.Family[poissons]{
	Statistics: 4,
	EStep: func(s, y []float64, theta poissons) float64 {
		for k, rate := range theta.rates {
			s[k] = theta.weights[k] * distuv.Poisson{Lambda: rate}.Prob(y[0])
		}
		density := s[0] + s[1]
		for k := range theta.rates {
			s[k] /= density
			s[2+k] = s[k] * y[0]
		}
		return math.Log(density)
	},
	MStep: func(s []float64) (theta poissons, err error) {
		for k := range theta.rates {
			theta.weights[k], theta.rates[k] = s[k]/(s[0]+s[1]), s[2+k]/s[k]
		}
		if slices.Min(s) <= 0 {
			err = errors.New("a component is empty")
		}
		return theta, err
	},
}

// deaths counts the days on which The Times listed 0 … 9 deaths of women over 80, in 1910–1912 (Hasselblad 1969).
var (
	days   = []float64{162, 267, 271, 185, 111, 61, 27, 8, 3, 1}
	deaths = onlineem.Weighted(onlineem.Rows{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9}}, days)
	guess  = poissons{weights: [2]float64{0.5, 0.5}, rates: [2]float64{1, 3}}
)

func ExampleFit() {
	fit, err := onlineem.Fit(context.Background(), family, deaths, guess, onlineem.Settings{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("weights %.6f, rates %.6f, log-likelihood %.5f\n", fit.Theta.weights, fit.Theta.rates, 1096*fit.MeanLogLik)
	// Output: weights [0.359885 0.640115], rates [1.256095 2.663404], log-likelihood -1989.94586
}

func ExampleStream() {
	ctx, truth := context.Background(), poissons{[2]float64{0.3, 0.7}, [2]float64{1, 6}}
	first, err := onlineem.Fit(ctx, family, draw(truth, 1000, 0), guess, onlineem.Settings{})
	if err != nil {
		log.Fatal(err)
	}
	stream, err := onlineem.NewStream(family, first.State, onlineem.Settings{})
	for seed := uint64(1); seed <= 100 && err == nil; seed++ {
		_, err = stream.Add(ctx, draw(truth, 1000, seed))
	}
	if err != nil {
		log.Fatal(err)
	}
	theta, err := stream.Theta()
	fmt.Printf("weights %.1f, rates %.1f, %v\n", theta.weights, theta.rates, err)
	// Output: weights [0.3 0.7], rates [1.0 6.0], <nil>
}

func ExampleNewProblem() {
	p, err := onlineem.NewProblem(family, deaths, poissons{[2]float64{0.9, 0.1}, [2]float64{1, 8}}, 16)
	if err != nil {
		log.Fatal(err)
	}
	run, err := sa.Run(context.Background(), p, sa.Settings{Gamma: sa.Power(1, 0.6, 10), Steps: 5000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("V falls from %.2f to %.2f\n", p.V(p.Eta0), p.V(run.Final()[0]))
	// Output: V falls from 1.83 to 1.82
}
