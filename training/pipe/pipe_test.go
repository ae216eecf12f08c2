package pipe_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/training"
	"github.com/nnc/nnc/training/pipe"
)

const (
	greeting = `{"nnc_env":1,"compiler":"c","objective":"o","modules":["good","bad"],` +
		`"decisions":[{"kind":"next","width":2,"features":["f"],"option_features":["g"]}]}`
	question = `{"ask":"next","site":"s","features":[6],"options":[[3],[7]],"default":0}`
)

var second = advisor.Func(func(*advisor.Query) (int, error) { return 1, nil })

func say(line string) string { return "echo '" + line + "'" }

// open runs a program whose module "good" costs 8, or 2 under the second option, and whose module "bad" is a script.
func open(t *testing.T, bad string, timeout time.Duration) *pipe.Environment {
	t.Helper()
	script := fmt.Sprintf(`%s; while read -r line; do case $line in
		*good*) %s; read -r line; case $line in *0*) %s;; *) %s;; esac;;
		*) %s;; esac; done`, say(greeting), say(question), say(`{"cost":8}`), say(`{"cost":2}`), bad)
	environment, err := pipe.Open(t.Context(), script, pipe.Options{Timeout: timeout})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, environment.Close()) })
	return environment
}

func requireWorks(t *testing.T, environment *pipe.Environment) {
	t.Helper()
	result, err := environment.Run(t.Context(), "good", second)
	require.NoError(t, err)
	require.Equal(t, math.Log(4), result.Reward)
}

func TestAMishapCostsOneEpisodeAndIsQuoted(t *testing.T) {
	for line, why := range map[string]string{
		`compiling...`:                     "not one JSON object",
		`[1]`:                              "not one JSON object",
		`{"cost":NaN}`:                     "not one JSON object",
		`{"cost":0}`:                       "must be positive",
		`{"cost":"1"}`:                     `"cost" cannot be that string`,
		`{"cots":1}`:                       "exactly one of",
		`{"cost":1,"error":""}`:            "exactly one of",
		`{"error":"out of registers"}`:     "said",
		`{"ask":"nxet","default":0}`:       `did you mean "next"`,
		`{"ask":"next","features":[null]}`: "not a number",
		`{"ask":"next","features":[1e39]}`: "not a number",

		`{"ask":"next","features":[1],"options":[[1]]}`:                                   `needs a "default"`,
		`{"ask":"next","features":[],"options":[[1]],"default":0}`:                        "0 shared values",
		`{"ask":"next","features":[1],"options":[[1,2]],"default":0}`:                     "2 values for 1",
		`{"ask":"next","features":[1],"options":[[1],[1],[1]],"default":0}`:               "room for 2",
		`{"ask":"next","features":[1],"options":[[1]],"default":1}`:                       "option 1 of 1",
		`{"ask":"next","features":[1],"options":[[1],[1]],"names":["a","a"],"default":1}`: "name of its own",
	} {
		environment := open(t, say(line), 0)
		_, err := environment.Run(t.Context(), "bad", second)
		require.ErrorContains(t, err, line)
		require.ErrorContains(t, err, why)
		requireWorks(t, environment)
	}
}

func TestAProgramThatDiesOrHangsIsReplaced(t *testing.T) {
	for script, why := range map[string]string{"exit 3": "exit status 3", "sleep 600": "hangs"} {
		environment := open(t, say(question)+"; read -r line; "+script, 2*time.Second)
		_, err := environment.Run(t.Context(), "bad", second)
		require.ErrorContains(t, err, why)
		require.ErrorContains(t, err, question)
		requireWorks(t, environment)
	}
}

func TestALineAfterTheCostIsNotTheNextEpisodes(t *testing.T) {
	environment := open(t, `printf '{"cost":1}\n{"cost":1}\n'`, 0)
	_, err := environment.Run(t.Context(), "bad", second)
	require.NoError(t, err)
	requireWorks(t, environment)
}

func TestCancellingEndsAnEpisode(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancelling := advisor.Func(func(*advisor.Query) (int, error) { cancel(); return 0, nil })
	_, err := open(t, say(question)+"; sleep 600", time.Hour).Run(ctx, "bad", cancelling)
	require.ErrorIs(t, err, context.Canceled)
}

func TestEachQuestionHasASiteOfItsOwn(t *testing.T) {
	ask := say(question) + "; read -r line; "
	recorder := advisor.NewRecorder(advisor.Default())
	_, err := open(t, ask+ask+say(`{"cost":1}`), 0).Run(t.Context(), "bad", recorder)
	require.NoError(t, err)
	require.Equal(t, []advisor.Decision{
		{Kind: "next", Site: "s", Option: "0"}, {Kind: "next", Site: "s#2", Option: "0"},
	}, recorder.Decisions())
}

func TestNoiseIsFoundByRepeating(t *testing.T) {
	environment := open(t, `n=$((n+1)); echo "{\"cost\":$((100 + n % 3))}"`, 0)
	for module, samples := range map[string]int{"good": 1, "bad": 30} {
		measured, err := environment.Measure(t.Context(), module, advisor.Default(), second)
		require.NoError(t, err)
		require.Len(t, measured.Metrics[0].A, samples)
	}
}

func TestAComparisonOutlivesOneDeath(t *testing.T) {
	marker := filepath.Join(t.TempDir(), "alive")
	require.NoError(t, os.WriteFile(marker, nil, 0o666))
	environment := open(t, fmt.Sprintf("rm '%s' 2>/dev/null && exit 1; %s", marker, say(`{"cost":1}`)), 0)
	heuristic := training.Contender{Name: "default", Advisor: advisor.Default()}
	comparison, err := training.Compare(t.Context(), environment, heuristic, heuristic, training.CompareOptions{})
	require.NoError(t, err)
	require.NoFileExists(t, marker)
	require.Equal(t, training.NoDifference, comparison.Verdict)
}

func TestAWrongGreetingIsRefused(t *testing.T) {
	const start = `{"nnc_env":1,"compiler":"c","objective":"o",`
	for command, why := range map[string]string{
		"exit 127":                    "exit status 127",
		say("hello"):                  "`hello`",
		say(`{"nnc_env":2}`):          "use a newer nnc",
		say(`{"cost":1}`):             "must come first",
		say(start + `"modules":[1]}`): `"modules" cannot be that number`,

		say(start + `"modules":["a"]}`):                                              `and "decisions"`,
		say(start + `"modules":["a","a"],"decisions":[{}]}`):                         "name of its own",
		say(start + `"modules":["a"],"decisions":[{"kind":"../k","width":2}]}`):      "not an identifier",
		say(start + `"modules":["a"],"decisions":[{"kind":"k","width":100000000}]}`): "past the limit",
	} {
		_, err := pipe.Open(t.Context(), command, pipe.Options{})
		require.ErrorContains(t, err, why)
	}
}
