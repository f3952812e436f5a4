package vec

import (
	"math"
	"math/bits"
)

// Source is one xoshiro256++ stream (Blackman and Vigna 2021). It is a rand.Source.
type Source [4]uint64

// Uint64 returns the stream's next number.
func (s *Source) Uint64() uint64 { return xoshiro(&s[0], &s[1], &s[2], &s[3]) }

func xoshiro(a, b, c, d *uint64) uint64 {
	s0, s1, s2, s3 := *a, *b, *c, *d
	*a, *b, *c, *d = s0^s3^s1, s1^s2^s0, s2^s0^s1<<17, bits.RotateLeft64(s3^s1, 45)
	return bits.RotateLeft64(s0+s3, 23) + s0
}

// Streams is one Source for each lane.
type Streams struct {
	state []uint64  // a block of four rows
	spare []float64 // takes the unused half of a pair of normals
}

// NewStreams returns streams for width lanes. Each needs Set before use.
func NewStreams(width int) *Streams {
	return &Streams{private[uint64](4 * width), Private(width)}
}

// Set puts a stream in a lane.
func (s *Streams) Set(lane int, src Source) {
	for i, word := range src {
		s.state[i*len(s.spare)+lane] = word
	}
}

// Get returns the stream of a lane.
func (s *Streams) Get(lane int) (src Source) {
	for i := range src {
		src[i] = s.state[i*len(s.spare)+lane]
	}
	return src
}

// Uniform fills the rows of the block dst with numbers in [0, 1): for each
// lane, the ones that rand.Rand.Float64 would draw from its Source.
func (s *Streams) Uniform(dst []float64) {
	for width := len(s.spare); len(dst) > 0; dst = dst[width:] {
		need(dst[:min(width, len(dst))], width)
		for i := uniformHead(dst[:width], s.state); i < width; i++ {
			next := xoshiro(&s.state[i], &s.state[width+i], &s.state[2*width+i], &s.state[3*width+i])
			dst[i] = float64(int64(next&(1<<53-1))) * 0x1p-53
		}
	}
}

// Normal fills the rows of the block dst with standard normals. Each pair of
// rows, and a last odd row, takes two uniforms a lane.
func (s *Streams) Normal(dst []float64) {
	width := len(s.spare)
	s.Uniform(dst)
	for ; len(dst) > width; dst = dst[2*width:] {
		boxMuller(dst[:width], dst[width:2*width])
	}
	if len(dst) > 0 {
		s.Uniform(s.spare)
		boxMuller(dst, s.spare)
	}
}

func boxMuller(u, v []float64) {
	for i := boxMullerHead(u, v); i < len(u); i++ {
		u[i], v[i] = BoxMuller(u[i], v[i])
	}
}

// BoxMuller turns two uniforms on [0, 1) into two independent standard normals.
func BoxMuller(u, v float64) (x, y float64) {
	radius := math.Sqrt(-2 * logNormal(1-u, 1023))
	sin, cos := sinCos(2 * math.Pi * v)
	return radius * cos, radius * sin
}
