package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/biasedsa/biasedsa/internal/vec/series"
)

func unary(name string, f func(v isa, x Op) reg.VecVirtual) {
	kernel(name, "func(dst, x []float64) int", func(v isa, done reg.GPVirtual) {
		v.each(done, []string{"dst", "x"}, func(at ...Mem) { VMOVUPD(f(v, v.load(at[1])), at[0]) })
	})
}

func binary(name string, f func(v isa, dst, a, b Op) reg.VecVirtual) {
	kernel(name, "func(dst, a, b []float64) int", func(v isa, done reg.GPVirtual) {
		v.each(done, []string{"dst", "a", "b"}, func(at ...Mem) { VMOVUPD(f(v, at[0], v.load(at[1]), at[2]), at[0]) })
	})
}

func arithmetic() {
	for _, k := range []struct {
		name string
		op   func(...Op)
	}{{"add", VADDPD}, {"sub", VSUBPD}, {"mul", VMULPD}, {"div", VDIVPD}, {"max", VMAXPD}} {
		binary(k.name, func(v isa, _, a, b Op) reg.VecVirtual { return v.do(k.op, a, b) })
	}
	binary("less", func(v isa, _, a, b Op) reg.VecVirtual { return v.where(a, less, b, v.number(1), v.number(0)) })
	binary("mulAdd", func(v isa, dst, a, b Op) reg.VecVirtual { return v.fma(a, b, dst) })
	unary("sqrt", isa.sqrt)
	kernel("addScaled", "func(dst, x []float64, alpha float64) int", func(v isa, done reg.GPVirtual) {
		alpha := v.broadcast(argument("alpha"))
		v.each(done, []string{"dst", "x"}, func(at ...Mem) { VMOVUPD(v.fma(alpha, at[1], at[0]), at[0]) })
	})
	kernel("affine", "func(dst, x []float64, alpha, beta float64) int", func(v isa, done reg.GPVirtual) {
		alpha, beta := v.broadcast(argument("alpha")), v.broadcast(argument("beta"))
		v.each(done, []string{"dst", "x"}, func(at ...Mem) { VMOVUPD(v.fma(alpha, at[1], beta), at[0]) })
	})
	kernel("fill", "func(dst []float64, value float64) int", func(v isa, done reg.GPVirtual) {
		value := v.broadcast(argument("value"))
		v.each(done, []string{"dst"}, func(at ...Mem) { VMOVUPD(value, at[0]) })
	})
	kernel("step", "func(eta, drift []float64, gamma float64) (done int, finite bool)", step)
}

func step(v isa, done reg.GPVirtual) {
	gamma, zero, poison := v.broadcast(argument("gamma")), v.number(0), v.number(0)
	v.each(done, []string{"eta", "drift"}, func(at ...Mem) {
		eta := v.sub(v.load(at[0]), v.mul(gamma, at[1]))
		VMOVUPD(eta, at[0])
		VMOVUPD(zero, at[1])
		VORPD(v.sub(eta, eta), poison, poison)
	})
	total, finite := v.sum(poison), GP8()
	VUCOMISD(total, total)
	SETPC(finite)
	Store(finite, Return("finite"))
}

// The functions below follow their namesakes in package vec line by line.

func elementary() {
	kernel("exp", "func(dst, x []float64) int", func(v isa, done reg.GPVirtual) {
		dst, x, size := Mem{Base: base("dst"), Index: done, Scale: 8}, Mem{Base: base("x"), Index: done, Scale: 8}, 8*int(v)
		tiled(done, length("dst"), int(v), together, func(n int) {
			for j, y := range v.exp(several(n, func(j int) reg.VecVirtual { return v.load(x.Offset(j * size)) })) {
				VMOVUPD(y, dst.Offset(j*size))
			}
		})
	})
	unary("log", isa.log)
	kernel("sinCos", "func(sin, cos, x []float64) int", func(v isa, done reg.GPVirtual) {
		v.each(done, []string{"sin", "cos", "x"}, func(at ...Mem) {
			sin, cos := v.sinCos(v.load(at[2]))
			VMOVUPD(sin, at[0])
			VMOVUPD(cos, at[1])
		})
	})
}

// together are the numbers of registers that go through exp in step. One alone
// would spend most of its time waiting for its own last result.
var together = []int{4, 1}

func several(n int, f func(j int) reg.VecVirtual) []reg.VecVirtual {
	r := make([]reg.VecVirtual, n)
	for j := range r {
		r[j] = f(j)
	}
	return r
}

// exp overwrites x.
func (v isa) exp(x []reg.VecVirtual) []reg.VecVirtual {
	each := func(c float64, f func(j int, c reg.VecVirtual)) {
		constant := v.number(c)
		for j := range x {
			f(j, constant)
		}
	}
	t, k := make([]reg.VecVirtual, len(x)), make([]reg.VecVirtual, len(x))
	each(series.ExpMin, func(j int, c reg.VecVirtual) { VMAXPD(x[j], c, x[j]) }) // in this order NaN survives
	each(series.ExpMax, func(j int, c reg.VecVirtual) { VMINPD(x[j], c, x[j]) })
	round := v.number(series.ExpRound)
	each(math.Log2E, func(j int, c reg.VecVirtual) {
		t[j] = v.fma(x[j], c, round)
		k[j] = v.sub(t[j], round)
	})
	for _, part := range []float64{-series.Ln2Hi, -series.Ln2Lo} {
		each(part, func(j int, c reg.VecVirtual) { VFMADD231PD(c, k[j], x[j]) })
	}
	p := several(len(x), func(int) reg.VecVirtual { return v.number(series.Exp[0]) })
	for _, coefficient := range series.Exp[1:] {
		each(coefficient, func(j int, c reg.VecVirtual) { VFMADD213PD(c, x[j], p[j]) })
	}
	return several(len(x), func(j int) reg.VecVirtual {
		half := v.right(t[j], 1)
		return v.mul(v.mul(p[j], v.left(half, 52)), v.left(v.do(VPSUBQ, t[j], half), 52))
	})
}

func (v isa) log(x Op) reg.VecVirtual {
	tiny, zero := v.number(0x1p-1022), v.number(0)
	y := v.logNormal(v.where(x, less, tiny, v.mul(x, v.number(0x1p54)), x), v.where(x, less, tiny, v.number(1023+54), v.number(1023)))
	y = v.where(x, notLess, v.number(math.Inf(1)), x, y)
	y = v.where(x, equal, zero, v.number(math.Inf(-1)), y)
	return v.where(x, less, zero, v.number(math.NaN()), y)
}

func (v isa) logNormal(x, bias Op) reg.VecVirtual {
	bits := v.do(VPADDQ, x, v.bits(series.OneBits-series.SqrtHalfBits))
	k := v.sub(v.toFloat(v.right(bits, 52)), bias)
	m := v.do(VPADDQ, v.and(bits, v.bits(series.Mantissa)), v.bits(series.SqrtHalfBits))
	one := v.number(1)
	f := v.sub(m, one)
	s := v.do(VDIVPD, f, v.add(m, one))
	z := v.mul(s, s)
	logM := v.fnma(s, v.fnma(z, v.horner(series.Log[:], z), f), f)
	return v.fma(k, v.number(series.Ln2Hi), v.fma(k, v.number(series.Ln2Lo), logM))
}

func (v isa) sinCos(x Op) (sin, cos reg.VecVirtual) {
	round := v.number(series.Round)
	t := v.fma(x, v.number(2/math.Pi), round)
	q := v.sub(t, round)
	r := v.fma(q, v.number(-series.HalfPiLo), v.fma(q, v.number(-series.HalfPiHi), x))
	z := v.mul(r, r)
	s := v.fma(v.mul(r, z), v.horner(series.Sin[:], z), r)
	c := v.horner(series.Cos[:], z)
	one := v.bits(1)
	swap := v.and(v.xor(s, c), v.do(VPSUBQ, v.bits(0), v.and(t, one)))
	sign := func(quarter Op) Op { return v.left(v.right(quarter, 1), 63) }
	return v.xor(v.xor(s, swap), sign(t)), v.xor(v.xor(c, swap), sign(v.do(VPADDQ, t, one)))
}

func random() {
	kernel("uniform", "func(dst []float64, state []uint64) int", uniform)
	kernel("boxMuller", "func(u, v []float64) int", func(v isa, done reg.GPVirtual) {
		// Two short loops overlap more iterations than one long one.
		v.each(zeroed(), []string{"u"}, func(at ...Mem) {
			VMOVUPD(v.sqrt(v.mul(v.logNormal(v.sub(v.number(1), at[0]), v.number(1023)), v.number(-2))), at[0])
		})
		v.each(done, []string{"u", "v"}, func(at ...Mem) {
			sin, cos := v.sinCos(v.mul(v.number(2*math.Pi), at[1]))
			VMOVUPD(v.mul(sin, at[0]), at[1])
			VMOVUPD(v.mul(cos, at[0]), at[0])
		})
	})
}

func uniform(v isa, done reg.GPVirtual) {
	var s [4]Mem
	for i, row, width := 0, base("state"), length("dst"); i < 4; i++ {
		s[i] = Mem{Base: row, Index: done, Scale: 8}
		row = address(row, width)
	}
	v.each(done, []string{"dst"}, func(at ...Mem) {
		s0, s1 := v.load(s[0]), v.load(s[1])
		s2, s3 := v.xor(s0, s[2]), v.xor(s1, s[3])
		out := v.do(VPADDQ, v.rotate(v.do(VPADDQ, s0, s[3]), 23), s0)
		VMOVUPD(v.xor(s0, s3), s[0])
		VMOVUPD(v.xor(s1, s2), s[1])
		VMOVUPD(v.xor(s2, v.left(s1, 17)), s[2])
		VMOVUPD(v.rotate(s3, 45), s[3])
		out = v.and(out, v.bits(1<<53-1))
		if v == 8 {
			VCVTUQQ2PD(out, out)
		} else { // AVX2 has no such conversion
			out = v.fma(v.toFloat(v.right(out, 1)), v.number(2), v.toFloat(v.and(out, v.bits(1))))
		}
		VMOVUPD(v.mul(out, v.number(0x1p-53)), at[0])
	})
}
