package modelrunner_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/modelrunner"
)

// driveInC writes statements that print a signature's outputs on random inputs, and gives the evaluator's.
func driveInC(t *testing.T, prefix, header string, s *modelrunner.Signature) (code string, want []float64) {
	runner, err := s.NewRunner()
	require.NoError(t, err)
	name, random := prefix+"_"+s.Name, rand.New(rand.NewPCG(1, 2))
	element := func(side string, spec features.Spec, i int) string {
		fields := regexp.MustCompile(`struct {([^}]*)} ` + name + "_" + side + "puts;").FindStringSubmatch(header)[1]
		if alias := s.Aliases[spec.Name]; alias != "" {
			spec.Name = alias
		}
		field := regexp.MustCompile(` (` + spec.Name + `_?)(;|\[)`).FindStringSubmatch(fields)
		if field[2] == ";" {
			return side + "." + field[1]
		}
		return fmt.Sprintf("%s.%s[%d]", side, field[1], i)
	}
	code = fmt.Sprintf("{ static %[1]s_inputs in; %[1]s_outputs out; static double scratch[%[1]s_scratch];\n", name)
	for range 4 {
		for i, spec := range s.Inputs {
			options := 1 + random.IntN(len(runner.Inputs[i]))
			for j := range runner.Inputs[i] {
				if runner.Inputs[i][j] = float64(random.IntN(1 << random.IntN(8))); spec.Name == features.MaskName {
					runner.Inputs[i][j] = float64(min(max(options-j, 0), 1))
				}
				code += fmt.Sprintf("%s = %v;\n", element("in", spec, j), runner.Inputs[i][j])
			}
		}
		require.NoError(t, runner.Run())
		code += name + "_run(&in, &out, scratch);\n"
		for i, spec := range s.Outputs {
			for j, x := range runner.Outputs[i] {
				code, want = code+fmt.Sprintf("show((double)%s);\n", element("out", spec, j)), append(want, x)
			}
		}
	}
	return code + "}\n", want
}

// checkC includes the headers of all the policies in one program.
func checkC(t *testing.T, paths []string, tolerance float64, command ...string) {
	dir, includes, body, want := t.TempDir(), "", "", []float64(nil)
	for i, path := range paths {
		prefix := fmt.Sprint("p", i)
		header, err := modelrunner.GenerateC(path, prefix)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, prefix+".h"), header, 0o666))
		includes += fmt.Sprintf("#include %q\n", prefix+".h")
		policy, err := modelrunner.Load(path)
		require.NoError(t, err)
		for _, signature := range policy.Signatures {
			code, outputs := driveInC(t, prefix, string(header), &signature)
			body, want = body+code, append(want, outputs...)
		}
	}
	source := includes + includes + "#include <stdio.h>\nstatic void show(double x) { printf(\"%.17g \", x); }\n" +
		"int main(void) {\n" + body + "}\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.c"), []byte(source), 0o666))
	flags := append(command[1:], "-Wall", "-Wextra", "-pedantic", "-Werror")
	build := exec.Command(testenv.Tool(t, command[0]), flags...)
	build.Dir = dir
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	output, err = exec.Command(filepath.Join(dir, "a.out")).CombinedOutput()
	require.NoError(t, err, "%s", output)
	var got []float64
	for word := range strings.FieldsSeq(string(output)) {
		x, err := strconv.ParseFloat(word, 64)
		require.NoError(t, err)
		got = append(got, x)
	}
	require.NotEmpty(t, want)
	require.InDeltaSlice(t, want, got, tolerance)
}

func TestOurOwnPoliciesAreExactInCAndNeedNoLibrary(t *testing.T) {
	root := testenv.Root(t)
	paths := []string{root + "/internal/policyfile/testdata/v1", root + "/policies/speed", root + "/policies/clang"}
	checkC(t, append(paths, jobsPolicy), 0, "gcc", "-std=c99", "main.c")
	t.Run("C++", func(t *testing.T) { checkC(t, paths[:1], 0, "g++", "-O2", "-xc++", "main.c") })
}

func TestTensorFlowsPoliciesRunInC(t *testing.T) {
	var paths []string
	for _, name := range fixtures {
		paths = append(paths, testenv.Data(t, "savedmodels", name))
	}
	checkC(t, paths, 1e-5, "gcc", "main.c", "-lm")
}

func TestARandomPolicyDrawsAlikeInC(t *testing.T) {
	dir := t.TempDir()
	keyword := []features.Feature{{Name: "register", Type: features.Int64}}
	require.NoError(t, policyfile.WriteRandom(dir, []*features.Schema{
		{Kind: "fixed", Choices: []string{"a", "*/ b\n", "c\\"}, Shared: keyword},
		{Kind: "varied", Width: 9, PerOption: keyword},
	}))
	checkC(t, []string{dir}, 0, "gcc", "main.c", "-lm")
	_, err := modelrunner.GenerateC(dir, "my-policy")
	require.ErrorContains(t, err, "cannot be the start of a name")
}

func TestEachKernelHasATwinInC(t *testing.T) {
	var goSource []byte
	for _, file := range []string{"kernels.go", "ops.go", "onnx_ops.go"} {
		text, err := os.ReadFile("internal/program/" + file)
		require.NoError(t, err)
		pattern := `math\.(\w+)[,)]` // passed as a function
		if file == "kernels.go" {
			pattern = `(?m)^func (\w+)`
		}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			goSource = append(append(goSource, match[1]...), ' ')
		}
	}
	header, err := os.ReadFile("internal/program/kernels.h")
	require.NoError(t, err)
	notKernels := strings.NewReplacer("truth", "", "Sqrt2", "", "Pi", "")
	for name := range strings.FieldsSeq(notKernels.Replace(string(goSource))) {
		require.Contains(t, strings.ReplaceAll(string(header), "_", ""), " nnc"+strings.ToLower(name)+"(", name)
	}
}
