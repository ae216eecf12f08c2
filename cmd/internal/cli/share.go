package cli

import (
	"errors"
	"strconv"
	"strings"
)

// Share is a flag's value, written as 2% or 0.02.
type Share float64

// Type implements pflag.Value.
func (s *Share) Type() string   { return "share" }
func (s *Share) String() string { return strconv.FormatFloat(float64(*s), 'g', -1, 64) }

// Set implements pflag.Value.
func (s *Share) Set(text string) error {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if isPercent {
		value /= 100
	}
	if err != nil || !(value > 0 && value <= 1) || value == 1 && !isPercent {
		return errors.New("want a share such as 2% or 0.02, above 0 and at most 100%")
	}
	*s = Share(value)
	return nil
}
