package sa

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"os"
	"slices"
	"testing"
)

// FuzzDecodeResult also tries each input with a right checksum, which chance would never find.
func FuzzDecodeResult(f *testing.F) {
	golden, err := os.ReadFile("testdata/v1.result")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(golden[:len(golden)-crc32.Size])
	p := Problem{Eta0: []float64{1}, Drift: func([]float64, State) {}}
	for _, lastOnly := range []bool{false, true} {
		r, err := Run(f.Context(), p, Settings{Gamma: Power(1, 0, 0), Steps: 2, LastOnly: lastOnly})
		if err != nil {
			f.Fatal(err)
		}
		data := r.encode()
		f.Add(data[:len(data)-crc32.Size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, binary.LittleEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data))} {
			r, err := decodeResult(file)
			if err != nil {
				continue
			}
			if file[len(resultMagic)] == resultVersion && !bytes.Equal(r.encode(), file) {
				t.Fatal("the result encodes to other bytes")
			}
			ctx, zero := context.Background(), func([]float64) float64 { return 0 }
			if _, _, err := r.Iterates(r.Replicates() - 1); err != nil {
				t.Fatal(err)
			}
			if _, err := r.Last(ctx, zero); err != nil {
				t.Fatal(err)
			}
			if _, err := r.Averaged(ctx, zero); (err == nil) != (r.settings.Average && r.Steps() >= r.settings.AverageFrom) {
				t.Fatal(err)
			}
			if _, err := r.Stopped(ctx, zero, Stopping{Gamma: Power(1, 0, 0)}, []int{min(r.Steps(), 100)}); (err != nil) != r.settings.LastOnly {
				t.Fatal(err)
			}
		}
	})
}
