package training

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/nnc/nnc/training/internal/learn"
)

// setAsideBroken catches the modules that the first survey did not reach. One that failed in all its
// episodes may only have met a poor policy, so the heuristic has the last word.
func (t *trainer) setAsideBroken(ctx context.Context, episodes []learn.Episode, rollouts []learn.Rollout) error {
	worked := map[string]bool{}
	for i, episode := range episodes {
		worked[episode.Module] = worked[episode.Module] || rollouts[i].Failure == ""
	}
	suspects := slices.DeleteFunc(slices.Clone(t.state.Training), func(module string) bool {
		worked, ran := worked[module]
		return worked || !ran
	})
	if len(suspects) == 0 {
		return nil
	}
	trials, err := t.run(ctx, episodesOf(suspects, ""))
	if err != nil {
		return err
	}
	for i, trial := range trials {
		if trial.Failure != "" {
			t.setAside(suspects[i], &t.state.Training)
		}
	}
	if len(t.state.Training) == 0 {
		return errors.New("no module compiles any more, even under the heuristic")
	}
	return nil
}

func (t *trainer) setAside(module string, from *[]string) {
	*from = slices.DeleteFunc(*from, func(m string) bool { return m == module })
	if !slices.Contains(t.state.SetAside, module) {
		t.state.SetAside = append(t.state.SetAside, module)
		slog.Warn("a module fails even under the heuristic, and is set aside", "module", module)
	}
}
