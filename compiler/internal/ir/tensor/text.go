package tensor

import "fmt"

// MarshalText stores a type by its name, which unlike its number never changes.
func (d DType) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (d *DType) UnmarshalText(name []byte) error {
	var ok bool
	if *d, ok = ParseDType(string(name)); !ok {
		return fmt.Errorf("%q is not an element type", name)
	}
	return nil
}
