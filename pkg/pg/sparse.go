package pg

import "slices"

type entry struct {
	col int
	val float64
}

// sparse is a matrix in compressed rows, built one row after another.
type sparse struct {
	start   []int
	entries []entry
}

// newSparse returns an empty matrix with room for the given rows and entries.
func newSparse(rows, entries int) sparse {
	return sparse{make([]int, 1, rows+1), make([]entry, 0, entries)}
}

func (m *sparse) rows() int                { return len(m.start) - 1 }
func (m *sparse) row(i int) []entry        { return m.entries[m.start[i]:m.start[i+1]] }
func (m *sparse) add(col int, val float64) { m.entries = append(m.entries, entry{col, val}) }
func (m *sparse) endRow()                  { m.start = append(m.start, len(m.entries)) }

// merge is like add, but sums the values of a column that the row already has.
// The scratch slice where has a place for each column, and starts as zeros.
func (m *sparse) merge(where []int, col int, val float64) {
	if at := where[col]; at > m.start[len(m.start)-1] {
		m.entries[at-1].val += val
	} else if val != 0 {
		m.add(col, val)
		where[col] = len(m.entries)
	}
}

// dot returns row i times x.
func (m *sparse) dot(i int, x []float64) (sum float64) {
	for _, e := range m.row(i) {
		sum += e.val * x[e.col]
	}
	return sum
}

// scatter adds alpha times row i to dst.
func (m *sparse) scatter(dst []float64, i int, alpha float64) {
	for _, e := range m.row(i) {
		dst[e.col] += alpha * e.val
	}
}

func (m *sparse) transpose(cols int) sparse {
	t := sparse{make([]int, cols+1), make([]entry, len(m.entries))}
	for _, e := range m.entries {
		t.start[e.col+1]++
	}
	for j := range cols {
		t.start[j+1] += t.start[j]
	}
	free := slices.Clone(t.start)
	for i := range m.rows() {
		for _, e := range m.row(i) {
			t.entries[free[e.col]] = entry{i, e.val}
			free[e.col]++
		}
	}
	return t
}

// closedClasses returns the strongly connected components that have edges but
// none leading out, each sorted. It is Tarjan's algorithm without recursion,
// since a path may run through millions of states.
func (m *sparse) closedClasses() [][]int {
	n := m.rows()
	var (
		classes     [][]int
		path, stack []int
		count       int
		scratch     = make([]int, 4*n)
		order, low  = scratch[:n], scratch[n : 2*n]
		edge, root  = scratch[2*n : 3*n], scratch[3*n:] // root: 1 + the component's first node
	)
	visit := func(v int) {
		count++
		order[v], low[v] = count, count
		path, stack = append(path, v), append(stack, v)
	}
	for first := range n {
		if order[first] == 0 {
			visit(first)
		}
		for len(path) > 0 {
			v := path[len(path)-1]
			if row := m.row(v); edge[v] < len(row) {
				w := row[edge[v]].col
				if order[w] == 0 {
					visit(w)
					continue
				}
				if root[w] == 0 {
					low[v] = min(low[v], low[w])
				}
				edge[v]++
				continue
			}
			path = path[:len(path)-1]
			if low[v] < order[v] {
				continue
			}
			at := len(stack)
			for root[v] == 0 {
				at--
				root[stack[at]] = v + 1
			}
			leaves := func(u int) bool {
				return slices.ContainsFunc(m.row(u), func(e entry) bool { return root[e.col] != v+1 })
			}
			if len(m.row(v)) > 0 && !slices.ContainsFunc(stack[at:], leaves) {
				classes = append(classes, slices.Sorted(slices.Values(stack[at:])))
			}
			stack = stack[:at]
		}
	}
	slices.SortFunc(classes, slices.Compare)
	return classes
}
