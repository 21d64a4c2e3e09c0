package evidence

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// numbers tries every pair, as two files can each be near a third and not near each other.
func (c *comparison) numbers() {
	for i := range c.values {
		for j := i + 1; j < len(c.values); j++ {
			if !c.near(i, j) {
				c.differ(i, j)
				return
			}
		}
	}
}

func (c *comparison) near(i, j int) bool {
	// Floats decide all but the close calls. With an infinity, neither comparison holds.
	a, _ := strconv.ParseFloat(string(c.values[i]), 64)
	b, _ := strconv.ParseFloat(string(c.values[j]), 64)
	gap, rounding := math.Abs(a-b), 1e-15*(math.Abs(a)+math.Abs(b)+c.tolerance)+1e-300
	if gap+rounding < c.tolerance || gap == 0 && fitsFloat(c.values[i]) && fitsFloat(c.values[j]) {
		return true
	}
	if gap-rounding > c.tolerance {
		return false
	}
	exact := c.exact(i)
	return exact.Sub(exact, c.exact(j)).Abs(exact).Cmp(c.exactTolerance) <= 0
}

// fitsFloat holds for numbers of up to 15 digits, of which no two that differ round to the same float.
func fitsFloat(v jsontext.Value) bool { return len(v) <= 15 && !bytes.ContainsAny(v, "eE") }

func (c *comparison) exact(i int) *big.Rat {
	const mostDigits = 5000 // 1e999999999 would take minutes
	v, exponent := c.values[i], 0
	if e := bytes.IndexAny(v, "eE"); e >= 0 {
		exponent, _ = strconv.Atoi(string(v[e+1:])) // saturates
	}
	if len(v) <= mostDigits && exponent <= mostDigits && exponent >= -mostDigits {
		if r, ok := new(big.Rat).SetString(string(v)); ok {
			return r
		}
	}
	c.err = fmt.Errorf("%s holds a number of more than %d digits at %s", c.files[i], mostDigits, c.place())
	return new(big.Rat)
}
