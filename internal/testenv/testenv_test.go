package testenv

import (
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
			func(t testing.TB) { Data(t, "no such file") },
			func(t testing.TB) { Tool(t, "no such tool") },
			func(t testing.TB) { Env(t, "NNC_NO_SUCH_VARIABLE") },
		} {
			r := &recorder{TB: t}
			need(r)
			assert.Equal(t, want, r.verdicts[0])
		}
	}
}

func TestRootHoldsTheModule(t *testing.T) {
	assert.FileExists(t, filepath.Join(Root(t), "go.mod"))
}
