package training

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"gonum.org/v1/gonum/floats"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/logger"
	"github.com/nnc/nnc/training/internal/learn"
)

// episodeLogs is a folder with a log for each kind of decision.
type episodeLogs struct {
	dir         string
	description Description
	added       map[string]int // records, by kind
}

func (l *episodeLogs) path(schema *features.Schema) string {
	return filepath.Join(l.dir, schema.Kind+".log")
}

// add numbers the episodes on from the last in any of the logs. It holds the folder, since others may be adding too.
func (l *episodeLogs) add(episodes []learn.Episode, rollouts []learn.Rollout) (err error) {
	lock := flock.New(l.dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	headers, number := map[string]logger.Header{}, 0
	for _, schema := range l.description.Schemas {
		headers[schema.Kind] = logger.NewEpisodeHeader(schema)
		switch end, err := logger.ReadEnd(l.path(schema)); {
		case err != nil:
			return err
		case end != nil && end.Header.Score != nil && !end.Header.HasEpisodes():
			if headers[schema.Kind] = logger.NewHeader(schema, true); episodes == nil {
				slog.Warn(l.path(schema) + " has format 1, with no room for episodes, probabilities and credits; " +
					"collect to a new folder to get them")
			}
		case end != nil && end.Header.HasEpisodes() && len(end.Records) > 0:
			number = max(number, end.Records[len(end.Records)-1].Episode().Number+1)
		}
	}
	for _, schema := range l.description.Schemas {
		header, records := headers[schema.Kind], []logger.Record(nil)
		next := number
		for e, rollout := range rollouts {
			for _, record := range l.recordsOf(schema, episodes[e].Module, next, &rollout) {
				record.Values = record.Values[:len(header.Features)]
				records = append(records, record)
			}
			next += min(len(rollout.Steps), 1) // an episode that leaves no record takes no number
		}
		if err := logger.Append(l.path(schema), header, records); err != nil {
			return err
		}
		l.added[schema.Kind] += len(records)
	}
	return nil
}

func (l *episodeLogs) recordsOf(
	schema *features.Schema, module string, number int, rollout *learn.Rollout,
) (records []logger.Record) {
	credits := siteCredits(rollout, l.description.Credits || l.description.Parts)
	for i, reward := range rollout.StepRewards(l.description.Credits) {
		if step := &rollout.Steps[i]; step.Kind == schema.Kind {
			if !l.description.Credits { // those of parts are only for the credit
				reward = rollout.Reward
			}
			record := advisor.Observe(queryOf(step, schema, module), step.Choice)
			record.Score = features.Values{reward}
			record.Values = append(record.Values, logger.Episode{
				Number: number, Step: i, Probability: rollout.Probabilities[i],
				Credit: credits[i], Return: rollout.Reward,
			}.Values()...)
			records = append(records, record)
		}
	}
	return records
}

// siteCredits divides each credit equally among those of its sites that left the heuristic, or among all if none did.
// Where an environment cannot tell, the whole episode is one credit.
func siteCredits(rollout *learn.Rollout, credited bool) []float64 {
	shares, credits := make([]float64, len(rollout.Steps)), rollout.Credits
	if !credited {
		credits = []learn.Credit{{Reward: rollout.Reward}}
		for i := range rollout.Steps {
			credits[0].Steps = append(credits[0].Steps, i)
		}
	}
	follows := func(i int) bool { return rollout.Steps[i].Choice == rollout.Steps[i].Default }
	for _, credit := range credits {
		steps := slices.DeleteFunc(slices.Clone(credit.Steps), follows)
		if len(steps) == 0 {
			steps = credit.Steps
		}
		for _, i := range steps {
			shares[i] += credit.Reward / float64(len(steps))
		}
	}
	return shares
}

// creditParts gives rollouts a credit for what each part saves on the heuristic's, at one more episode for each module.
func creditParts(ctx context.Context, r runner, episodes []learn.Episode, rollouts []learn.Rollout) error {
	var plain []learn.Episode
	places := make([]int, len(episodes))
	for i, episode := range episodes {
		if i == 0 || episode.Module != episodes[i-1].Module {
			plain = append(plain, learn.Episode{Module: episode.Module})
		}
		places[i] = len(plain) - 1
	}
	baselines, err := r.run(ctx, plain)
	if err != nil {
		return err
	}
	for i := range rollouts {
		baseline, costs := baselines[places[i]], map[string]float64{}
		if baseline.Failure != "" {
			rollouts[i] = baseline
		}
		for _, part := range baseline.Parts {
			costs[part.Name] = part.Cost
		}
		for _, part := range rollouts[i].Parts {
			saved := learn.Credit{Steps: part.Steps, Reward: costs[part.Name] - part.Cost}
			rollouts[i].Credits = append(rollouts[i].Credits, saved)
		}
	}
	return nil
}

// annotate adds to a rollout what only a log needs: how likely each choice was, and each part's steps that left the
// heuristic. The policy is nil unless the choices were drawn from it.
func annotate(
	rollout *learn.Rollout, parts []Part, w *witness, policy scorer, schemas []*features.Schema,
) error {
	for i, part := range parts {
		rollout.Parts[i].Steps = slices.DeleteFunc(w.find(part.Sites), func(at int) bool {
			return rollout.Steps[at].Choice == rollout.Steps[at].Default
		})
	}
	for _, step := range rollout.Steps {
		probability := 1.0
		if policy != nil && policy.Decides(step.Kind) {
			schema := schemas[slices.IndexFunc(schemas, func(s *features.Schema) bool { return s.Kind == step.Kind })]
			logits, err := policy.Logits(queryOf(&step, schema, ""))
			if err != nil {
				return err
			}
			probability = math.Exp(logits[step.Choice] - floats.LogSumExp(logits))
		}
		rollout.Probabilities = append(rollout.Probabilities, probability)
	}
	return nil
}
