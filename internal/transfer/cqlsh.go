package transfer

import (
	"strings"

	"golang.org/x/text/transform"
)

// cqlsh escapes twice: it doubles an id's backslashes, and then its CSV writer puts a backslash
// before each quote and each backslash, which encoding/csv cannot read.

// hiddenQuote carries an escaped quote past the CSV reader. No id holds a control character.
const hiddenQuote = '\x01'

// cqlshEscapes undoes the escapes of the CSV writer.
type cqlshEscapes struct{ transform.NopResetter }

func (cqlshEscapes) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	for ; nSrc < len(src); nDst, nSrc = nDst+1, nSrc+1 {
		if nDst == len(dst) {
			return nDst, nSrc, transform.ErrShortDst
		}
		dst[nDst] = src[nSrc]
		switch {
		case src[nSrc] != '\\':
		case nSrc+1 < len(src):
			nSrc++
			if dst[nDst] = src[nSrc]; src[nSrc] == '"' {
				dst[nDst] = hiddenQuote
			}
		case !atEOF:
			return nDst, nSrc, transform.ErrShortSrc
		}
	}
	return nDst, nSrc, nil
}

// cqlshID undoes the rest, in one cell.
func cqlshID(cell string) string {
	return strings.ReplaceAll(strings.ReplaceAll(cell, `\\`, `\`), string(hiddenQuote), `"`)
}
