//go:build unix

// Fittime prints the CPU seconds that emgmm.Fit takes on a table, once that is in memory.
//
// usage: fittime TABLE K COVARIANCE
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"syscall"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
	"github.com/biasedsa/biasedsa/pkg/emgmm/dataset"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: fittime TABLE K COVARIANCE")
	}
	var s emgmm.Settings
	var badK error
	s.K, badK = strconv.Atoi(os.Args[2])
	table, err := dataset.Load(os.Args[1], dataset.Options{})
	if err := errors.Join(err, badK, s.Covariance.UnmarshalText([]byte(os.Args[3]))); err != nil {
		log.Fatal(err)
	}
	start := cpuSeconds()
	if _, err := emgmm.Fit(context.Background(), emgmm.Rows(table.Rows), s); err != nil {
		log.Fatal(err)
	}
	fmt.Println(cpuSeconds() - start)
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
