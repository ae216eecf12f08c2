package jsonfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestErrorsNameTheLine(t *testing.T) {
	var file struct {
		Count int `json:"count"`
	}
	for text, want := range map[string]string{
		"{\r\n\"count\": 1,\r\n}":  "line 3: invalid character '}'",
		"{\n\"count\": \"1\"\n}\n": "line 2: want a whole number for count, not this string",
		"[]":                       "line 1: want an object for the whole, not this array",
		"":                         "line 1: unexpected end",
	} {
		assert.ErrorContains(t, Decode([]byte(text), &file), want)
	}
	assert.NoError(t, Decode([]byte("\ufeff{\"count\": 7}\r\n"), &file))
	assert.Equal(t, 7, file.Count)
}
