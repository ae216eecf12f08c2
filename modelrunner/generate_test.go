package modelrunner_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/modelrunner"
)

// TestGeneratedCodeEqualsTheEvaluator builds testdata/compare with a generated package for each model.
func TestGeneratedCodeEqualsTheEvaluator(t *testing.T) {
	dirs := []string{filepath.Join(testenv.Root(t), "internal/policyfile/testdata/v1"), jobsPolicy}
	for _, name := range fixtures {
		dirs = append(dirs, testenv.Data(t, "savedmodels", name))
	}
	program, err := filepath.Abs("testdata/compare")
	require.NoError(t, err)
	scratch, overlay := t.TempDir(), map[string]string{}
	add := func(name string, source []byte) {
		path := filepath.Join(scratch, fmt.Sprint(len(overlay)))
		require.NoError(t, os.WriteFile(path, source, 0o666))
		overlay[filepath.Join(program, name)] = path
	}
	for i, dir := range dirs {
		source, err := modelrunner.Generate(dir, "policy")
		require.NoError(t, err)
		add(fmt.Sprintf("p%d/policy.go", i), source)
		add(fmt.Sprintf("p%d.go", i), fmt.Appendf(nil,
			"package main\nimport %q\nfunc init() { generated[%q] = policy.Policy() }",
			fmt.Sprint("github.com/nnc/nnc/modelrunner/testdata/compare/p", i), dir))
	}
	data, err := json.Marshal(map[string]any{"Replace": overlay})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(scratch, "overlay.json"), data, 0o666))
	overlayFile := filepath.Join(scratch, "overlay.json")
	output, err := exec.Command("go", "run", "-overlay", overlayFile, program).CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Equal(t, len(dirs), strings.Count(string(output), "agrees"))
}

func FuzzLoad(f *testing.F) {
	own, err := os.ReadFile("../internal/policyfile/testdata/v1/saved_model.pb")
	require.NoError(f, err)
	// Renaming the two records of nnc's own turns off the checksum, which would stop every mutant.
	f.Add([]byte(strings.ReplaceAll(string(own), "nnc/", "any/")))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "saved_model.pb"), data, 0o666))
		policy, err := modelrunner.Load(dir)
		if err != nil {
			return
		}
		for _, signature := range policy.Signatures {
			if runner, err := signature.NewRunner(); err == nil {
				require.NoError(t, runner.Run())
			}
		}
	})
}
