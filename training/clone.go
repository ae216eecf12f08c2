package training

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/logger"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/training/internal/bc"
	"github.com/nnc/nnc/training/internal/learn"
)

// CloneOptions are the settings of [Clone], which mean what they do in [TrainOptions].
type CloneOptions struct {
	Kinds, Ignore []string
	Seed          uint64
}

// Clone writes to dir a policy that copies the decisions in training logs, with no compiler at hand.
// It returns for each kind the share of decisions that the policy agrees with, in a tenth of the
// modules that it was not fitted to; with under ten modules, in all of them. It replaces an earlier clone,
// but no policy that [Train] wrote.
func Clone(ctx context.Context, logs []string, dir string, options CloneOptions) (map[string]float64, error) {
	if err := cmp.Or(policyfile.CheckReplaceable(dir), checkNoRun(dir)); err != nil {
		return nil, err
	}
	schemas, modules, err := readLogs(logs)
	if err != nil {
		return nil, err
	}
	options.Ignore = matchingFeatures(schemas, options.Ignore)
	if schemas, err = selectSchemas(schemas, options.Kinds, options.Ignore); err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(options.Seed, 0))
	random.Shuffle(len(modules), func(i, j int) { modules[i], modules[j] = modules[j], modules[i] })
	policy, agreement := &learn.Policy{}, map[string]float64{}
	var info modelrunner.Info
	for _, schema := range schemas {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		seen := learn.OfKind(schema.Kind, modules[len(modules)/10:])
		unseen := learn.OfKind(schema.Kind, modules[:len(modules)/10])
		if len(seen) == 0 || len(unseen) == 0 {
			seen = append(seen, unseen...)
			unseen = seen
		}
		if len(seen) == 0 {
			continue
		}
		head, err := newHead(schema, seen, defaultSettings(Description{}, Cloning).Hidden, options.Ignore, random)
		if err != nil {
			return nil, err
		}
		bc.Fit(*head, seen, random)
		agreement[schema.Kind] = bc.Agreement(*head, unseen)
		policy.Heads, info.Schemas = append(policy.Heads, *head), append(info.Schemas, schema)
	}
	if len(policy.Heads) == 0 {
		return nil, errors.New("the logs hold no decision to clone")
	}
	names := make([]string, len(logs))
	for i, path := range logs {
		names[i] = filepath.Base(path)
	}
	info.Domains = domainsOf(info.Schemas, modules, options.Ignore)
	info.Training = map[string]string{
		"algorithm": string(Cloning), "seed": strconv.FormatUint(options.Seed, 10),
		"corpus": fmt.Sprintf("%d modules, from the logs %s", len(modules), strings.Join(names, ", ")),
	}
	return agreement, policyfile.Write(dir, info, policy.Networks())
}

// readLogs gathers the steps of each module.
func readLogs(paths []string) (schemas []*features.Schema, modules []learn.Rollout, err error) {
	index := map[string]int{}
	for _, path := range paths {
		log, err := logger.Read(path)
		if err != nil {
			return nil, nil, err
		}
		schema := log.Header.Schema
		if schema == nil {
			return nil, nil, fmt.Errorf("%s was not written by nnc, and does not say which decision it logs", path)
		}
		if at := slices.IndexFunc(schemas, func(s *features.Schema) bool { return s.Kind == schema.Kind }); at < 0 {
			schemas = append(schemas, schema)
		} else if !slices.EqualFunc(schemas[at].Inputs(), schema.Inputs(), features.Spec.Equal) {
			return nil, nil, fmt.Errorf("%s has other %s features than the logs before it", path, schema.Kind)
		}
		for _, record := range log.Records {
			q, choice, err := advisor.Recall(log.Header, record)
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", path, err)
			}
			if _, known := index[record.Context]; !known {
				index[record.Context], modules = len(modules), append(modules, learn.Rollout{})
			}
			module := &modules[index[record.Context]]
			module.Steps = append(module.Steps, stepOf(q, choice))
		}
	}
	return schemas, modules, nil
}
