package dataset

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
)

// otherFormats are files that people take for tables, known by their first bytes or by a pattern near their top.
var otherFormats = []struct {
	advice   string
	prefixes []string
	pattern  *regexp.Regexp
}{
	{"a spreadsheet or a zip archive: save or unpack it as CSV", []string{"PK\x03\x04", "\xd0\xcf\x11\xe0"}, nil},
	{"a compressed file: unpack it, as in zcat FILE | biasedsa fit -", []string{"\x1f\x8b", "BZh9", "\xfd7zXZ", "\x28\xb5\x2f\xfd"}, nil},
	{"a Parquet, Arrow, HDF5 or SQLite file: export it as CSV, as pandas does with to_csv", []string{"PAR1\x15", "ARROW1\x00", "\x89HDF", "SQLite format"}, nil},
	{"a NumPy array: write it as text with numpy.savetxt", []string{"\x93NUMPY"}, nil},
	{"a MATLAB, SPSS or Stata file: export it as CSV", []string{"MATLAB 5.0", "MATLAB 7.3", "$FL2", "<stata_dta>"}, nil},
	{"a PDF document: export its table as CSV", []string{"%PDF-"}, nil},
	{"an ARFF file: keep only the lines after @data, which are CSV, under a line of names", nil, regexp.MustCompile(`(?i)\A(\s*%.*\n)*\s*@relation\s`)},
	{"JSON: convert it to CSV, as pandas does with read_json and to_csv", nil, regexp.MustCompile(`\A\s*(\{\s*"[^"]*"\s*:|\[\s*[\[{]|\[\s*-?[\d.]+\s*,)`)},
	{"HTML or XML, perhaps a web page saved in place of the file that it shows: get the table as CSV", nil, regexp.MustCompile(`(?i)\A\s*<(\?xml|!doctype|html|table)`)},
	{"LIBSVM's sparse format: convert it to CSV, as after scikit-learn's load_svmlight_file", nil, regexp.MustCompile(`\A[-+.\d]+( +[1-9]\d*:[-+.\deE]+){3,} *\r?\n`)},
}

// checkFormat refuses a file that is known to be something else than a text table.
func checkFormat(head []byte) error {
	for _, f := range otherFormats {
		if slices.ContainsFunc(f.prefixes, func(p string) bool { return bytes.HasPrefix(head, []byte(p)) }) || f.pattern != nil && f.pattern.Match(head) {
			return errors.New("this is not a text table but " + f.advice)
		}
	}
	return nil
}
