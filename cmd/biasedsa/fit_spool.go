package main

import (
	"fmt"
	"os"
	"slices"
	"unsafe"

	"github.com/biasedsa/biasedsa/pkg/emgmm"
)

// spoolValues is how many numbers a spool keeps in memory: 8 MiB.
const spoolValues = 1 << 20

// A spool is emgmm.Data that overflows to a temporary file, so that a table of
// any length is parsed once and can then be read in any order.
type spool struct {
	n, d    int
	file    *os.File
	written int       // numbers in the file
	values  []float64 // those after them
}

func (s *spool) add(row ...float64) (err error) {
	if len(s.values)+len(row) > spoolValues {
		if s.file == nil {
			if s.file, err = os.CreateTemp("", "biasedsa-fit-"); err != nil {
				return fmt.Errorf("a large table needs a temporary file (TMPDIR says where): %w", err)
			}
			_ = os.Remove(s.file.Name()) // where this works, not even a crash leaves the file behind
		}
		if _, err := s.file.Write(bytesOf(s.values)); err != nil {
			return err
		}
		s.written, s.values = s.written+len(s.values), s.values[:0]
	}
	s.values = append(s.values, row...)
	s.n++
	return nil
}

func (s *spool) Dims() (n, d int) { return s.n, s.d }

func (s *spool) ReadRows(dst []float64, first int) error {
	at := first * s.d
	if stored := min(len(dst), s.written-at); stored > 0 {
		if _, err := s.file.ReadAt(bytesOf(dst[:stored]), 8*int64(at)); err != nil {
			return err
		}
		dst, at = dst[stored:], at+stored
	}
	if len(dst) > 0 {
		copy(dst, s.values[at-s.written:])
	}
	return nil
}

// blocks calls use with all the rows in order, some thousands at a time.
func (s *spool) blocks(use func(rows emgmm.Rows, first int) error) error {
	const size = 4096
	values := make([]float64, min(size, s.n)*s.d)
	for first := 0; first < s.n; first += size {
		values = values[:min(size, s.n-first)*s.d]
		if err := s.ReadRows(values, first); err != nil {
			return err
		}
		if err := use(slices.Collect(slices.Chunk(values, s.d)), first); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

func bytesOf(values []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 8*len(values))
}
