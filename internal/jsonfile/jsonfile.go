// Package jsonfile decodes the JSON files that users may edit.
package jsonfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode is json.Unmarshal for a file that may have a byte-order mark. Its errors name the line.
func Decode(data []byte, into any) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return err
	}
	// The offset is of the byte after the one at fault.
	line := func(offset int64) int { return 1 + bytes.Count(data[:max(offset-1, 0)], []byte("\n")) }
	var syntax *json.SyntaxError
	var mismatch *json.UnmarshalTypeError
	switch err = json.Unmarshal(data, into); {
	case errors.As(err, &syntax):
		return fmt.Errorf("line %d: %w", line(syntax.Offset), err)
	case errors.As(err, &mismatch):
		return fmt.Errorf("line %d: want %s for %s, not this %s", line(mismatch.Offset),
			cmp.Or(kindNames[mismatch.Type.Kind()], mismatch.Type.String()),
			cmp.Or(mismatch.Field, "the whole"), mismatch.Value)
	}
	return err
}

var kindNames = map[reflect.Kind]string{
	reflect.Bool: "true or false", reflect.Int: "a whole number", reflect.Float64: "a number",
	reflect.String: "a string", reflect.Slice: "an array", reflect.Struct: "an object",
}
