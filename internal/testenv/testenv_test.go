package testenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

type recorder struct {
	testing.TB
	verdicts []string
}

func (r *recorder) Fatalf(string, ...any) { r.verdicts = append(r.verdicts, "fail") }
func (r *recorder) Skip(...any)           { r.verdicts = append(r.verdicts, "skip") }

func TestAbsenceSkipsExceptInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "skip", "true": "fail"} {
		t.Setenv("CI", ci)
		for _, need := range []func(testing.TB){
			func(t testing.TB) { dataIn(t, ".", "no such file") },
			func(t testing.TB) { Tool(t, "no such tool") },
			func(t testing.TB) { Env(t, "NNC_NO_SUCH_VARIABLE") },
		} {
			r := &recorder{TB: t}
			need(r)
			assert.Equal(t, want, r.verdicts[0])
		}
	}
}

func TestACheckoutWithNoDataSkipsEvenInCIAndSaysSo(t *testing.T) {
	log := filepath.Join(t.TempDir(), "skipped")
	t.Setenv("CI", "true")
	t.Setenv("NNC_SKIP_LOG", log)
	r := &recorder{TB: t}
	dataIn(r, "no such folder", "models")
	assert.Equal(t, []string{"skip"}, r.verdicts)
	logged, err := os.ReadFile(log)
	assert.NoError(t, err)
	assert.Equal(t, "testenv "+t.Name()+"\n", string(logged))
}

func TestOnlyAnExhaustiveRunHasEveryCase(t *testing.T) {
	cases := []int{0, 1, 2, 3, 4, 5, 6}
	t.Setenv("NNC_EXHAUSTIVE", "")
	assert.Equal(t, []int{0, 2, 4}, Sample(3, cases))
	assert.Equal(t, cases, Sample(8, cases))
	assert.Equal(t, "few", Pick("few", "all"))
	t.Setenv("NNC_EXHAUSTIVE", "1")
	assert.Equal(t, cases, Sample(3, cases))
	assert.Equal(t, "all", Pick("few", "all"))
}

func TestRootHoldsTheModule(t *testing.T) {
	assert.FileExists(t, filepath.Join(Root(t), "go.mod"))
}
