package outfile

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func layOut(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, errors.Join(os.MkdirAll("d/sub", 0o777),
		os.WriteFile("d/model", nil, 0o666), os.WriteFile("d/old", nil, 0o666),
		os.Symlink("d/model", "soft"), os.Link("d/model", "hard"),
		os.Symlink("d/sub", "deep"), os.Symlink("d/new", "dangling"),
		os.Symlink("../model", "d/sub/out.pb"), os.Symlink("../../new.json", "d/sub/out.log")))
}

func TestAnInputIsSparedByAnyName(t *testing.T) {
	layOut(t)
	absolute, err := filepath.Abs("d/model")
	require.NoError(t, err)
	model := func() []string { return []string{"d/model"} }
	for _, c := range []struct {
		output  []string
		clashes bool
	}{
		{[]string{"d/model"}, true}, {[]string{"./d//model"}, true},
		{[]string{absolute}, true}, {[]string{"soft"}, true},
		{[]string{"hard"}, true}, {[]string{"deep/../model"}, true},
		{[]string{"d", "m*"}, true}, {[]string{"deep", "*.pb"}, true},
		{[]string{"d/old"}, false}, {[]string{"model"}, false}, {[]string{"d", "*.pb"}, false},
	} {
		var first, second Ledger
		for _, err := range []error{
			cmp.Or(first.Reads("the model", model), first.Writes("-o", c.output[0], c.output[1:]...)),
			cmp.Or(second.Writes("-o", c.output[0], c.output[1:]...), second.Reads("the model", model)),
		} {
			assert.Equal(t, c.clashes, errors.Is(err, ErrClash), c.output)
		}
	}
}

func TestTwoOutputsAreKeptApart(t *testing.T) {
	layOut(t)
	for _, c := range []struct {
		a, b    []string
		clashes bool
	}{
		{[]string{"d/new"}, []string{"dangling"}, true},
		{[]string{"hard"}, []string{"soft"}, true},
		{[]string{"out"}, []string{"out", "*.c"}, true},
		{[]string{"out"}, []string{"out/inner"}, true},
		{[]string{"out/a.c"}, []string{"./out/", "*.c"}, true},
		{[]string{"out/kernels"}, []string{"out", "kernels/*.c"}, true},
		{[]string{"new.json"}, []string{"deep", "*.log"}, true},
		{[]string{"out/a.json"}, []string{"out", "*.c"}, false},
		{[]string{"out", "*.pb"}, []string{"out", "*.c"}, false},
		{[]string{"d/new"}, []string{"d/new2"}, false},
	} {
		for _, pair := range [][2][]string{{c.a, c.b}, {c.b, c.a}} {
			var l Ledger
			require.NoError(t, l.Writes("-a", pair[0][0], pair[0][1:]...))
			assert.Equal(t, c.clashes, errors.Is(l.Writes("-b", pair[1][0], pair[1][1:]...), ErrClash), pair)
		}
	}
}

func TestInputsAreNotListedForANewOutput(t *testing.T) {
	layOut(t)
	var l Ledger
	listed := false
	list := func() []string { listed = true; return nil }
	require.NoError(t, cmp.Or(l.Writes("-o", "d/new"), l.Reads("the model", list)))
	assert.False(t, listed)
}
