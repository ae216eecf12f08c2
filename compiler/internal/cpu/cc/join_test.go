package cc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// scaled returns a kernel whose head holds the factor, and whose function holds the number.
func scaled(factor, number int) Unit {
	name := fmt.Sprintf("k%d_%d", factor, number)
	return Unit{Name: name, Source: fmt.Sprintf("#define NNC_KERNEL(name) int name(void)\n"+
		"static int scale(int x) { return %d * x; }\nNNC_KERNEL(%s) { return scale(%d); }\n", factor, name, number)}
}

func TestKernelsWithEqualHeadsShareAFile(t *testing.T) {
	toolchain, err := Find(t.Context(), configIn(t, t.TempDir()))
	require.NoError(t, err)
	kernels := append([]Unit{scaled(3, 0)}, units...)
	for number := range mostUnitsInFile + 2 {
		kernels = append(kernels, scaled(2, number))
	}
	sizes := func() (sizes []int) {
		for _, f := range toolchain.files(kernels) {
			sizes = append(sizes, len(f.units))
		}
		return sizes
	}
	assert.Equal(t, []int{mostUnitsInFile, 2, 1, 1, 1}, sizes())
	toolchain.KeepApart = true
	assert.Len(t, sizes(), len(kernels))
}

func TestArchivesThatShareAKernelLinkTogether(t *testing.T) {
	dir := t.TempDir()
	toolchain, err := Find(t.Context(), configIn(t, dir))
	require.NoError(t, err)
	var archives []string
	for _, other := range []int{5, 7} {
		path := filepath.Join(dir, fmt.Sprintf("lib%d.a", other))
		source := fmt.Sprintf("int k2_1(void), k2_%d(void);\n"+
			"int sum%[1]d(void) { return k2_1() + k2_%[1]d(); }\n", other)
		writeArchive(t, toolchain, path, source, []Unit{scaled(2, 1), scaled(2, other)})
		archives = append(archives, path)
	}
	main := "int sum5(void), sum7(void);\nint main(void) { return sum5() != 12 || sum7() != 16; }\n"
	program, err := toolchain.link(t.Context(), ".exe", main, nil, nil, archives...)
	require.NoError(t, err)
	assert.NoError(t, exec.CommandContext(t.Context(), program.Path).Run())
}

func writeArchive(t *testing.T, toolchain *Toolchain, path, entry string, units []Unit) {
	archive, err := toolchain.Archive(t.Context(), entry, units)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, archive, 0o666))
}
