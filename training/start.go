package training

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/internal/suggest"
	"github.com/nnc/nnc/training/internal/bc"
	"github.com/nnc/nnc/training/internal/learn"
)

// Enough modules to place the quantiles and to clone from, however large the corpus is.
const surveyed = 200

// start surveys the corpus under the heuristic, and makes the first policy.
func (t *trainer) start(ctx context.Context, random *rand.Rand) (*learn.Policy, error) {
	stored, err := t.storedNetworks()
	if err != nil {
		return nil, err
	}
	seen, unseen, err := t.divide(ctx, random)
	if err != nil {
		return nil, err
	}
	t.warnIfValidatedOnItself()
	t.state.Domains = domainsOf(t.schemas, seen, slices.Concat(t.options.Ignore, t.description.Unbounded))
	policy := &learn.Policy{}
	for _, schema := range t.schemas {
		if err := t.relabel(schema, learn.OfKind(schema.Kind, slices.Concat(seen, unseen))); err != nil {
			return nil, err
		}
		head, err := t.startHead(schema, stored, learn.OfKind(schema.Kind, seen), random)
		if err != nil {
			return nil, err
		}
		if head == nil {
			slog.Warn("the corpus has no such decision, so the heuristic keeps it", "kind", schema.Kind)
			continue
		}
		policy.Heads = append(policy.Heads, *head)
		if steps := learn.OfKind(schema.Kind, unseen); len(steps) > 0 {
			t.current.Figures["agreement/"+schema.Kind] = bc.Agreement(*head, steps)
		}
	}
	if len(policy.Heads) == 0 {
		return nil, errors.New("compiling the corpus takes no decision to learn")
	}
	return policy, nil
}

// divide splits the corpus, and returns the surveys of both parts. If all of one part is set aside, it splits the rest.
func (t *trainer) divide(ctx context.Context, random *rand.Rand) (seen, unseen []learn.Rollout, err error) {
	s, modules, first := t.state, slices.Clone(t.description.Modules), ""
	for len(s.Training) == 0 || len(s.Validation) == 0 {
		modules = slices.DeleteFunc(modules, func(m Module) bool { return slices.Contains(s.SetAside, m.Name) })
		if len(modules) == 0 {
			return nil, nil, fmt.Errorf("%s does not compile under the heuristic: %s", first, seen[0].Failure)
		}
		s.Training, s.Validation = split(modules, t.settings.ValidationModules, random)
		first = s.Training[0]
		if seen, err = t.survey(ctx, &s.Training); err != nil {
			return nil, nil, err
		}
		if unseen, err = t.survey(ctx, &s.Validation); err != nil {
			return nil, nil, err
		}
	}
	return seen, unseen, nil
}

func (t *trainer) warnIfValidatedOnItself() {
	if t.state.isValidatedOnItself() {
		slog.Warn("no module is held back, so validation runs on what was trained on and says nothing of others")
	}
}

func (t *trainer) startsFromFolder() bool {
	return t.options.Teacher == nil &&
		!slices.Contains([]string{StartHeuristic, StartRandom, StartFirst}, t.options.Start)
}

func (t *trainer) checkStartIsSpared() error {
	if !t.startsFromFolder() {
		return nil
	}
	var ledger outfile.Ledger
	return cmp.Or(ledger.Writes("training", t.dir, savedmodel.Written...),
		ledger.Reads("the policy to start from", func() []string { return savedmodel.Files(t.options.Start) }))
}

func (t *trainer) storedNetworks() (*learn.Policy, error) {
	dir := t.options.TeacherPolicy
	if t.startsFromFolder() {
		dir = t.options.Start
	} else if dir == "" {
		return &learn.Policy{}, nil
	}
	networks, _, err := policyfile.Read(dir)
	if err != nil {
		return nil, fmt.Errorf("the policy to start from: %w", err)
	}
	return learn.Bind(networks, t.schemas)
}

// survey runs the heuristic on the first of the modules, and sets aside those that fail even so.
func (t *trainer) survey(ctx context.Context, modules *[]string) ([]learn.Rollout, error) {
	episodes := episodesOf((*modules)[:min(len(*modules), surveyed)], "")
	rollouts, err := t.run(ctx, episodes)
	if err != nil {
		return nil, err
	}
	for i, rollout := range rollouts {
		if rollout.Failure != "" {
			t.setAside(episodes[i].Module, modules)
		}
	}
	return rollouts, nil
}

// startHead returns nil if there is nothing to make the head from.
func (t *trainer) startHead(
	schema *features.Schema, stored *learn.Policy, steps []*learn.Step, random *rand.Rand,
) (*learn.Head, error) {
	if at := slices.IndexFunc(stored.Heads, func(h learn.Head) bool { return h.Kind == schema.Kind }); at >= 0 {
		if head := &stored.Heads[at]; t.keeps(schema, *head, steps) {
			return head, nil
		}
	}
	if len(steps) == 0 {
		return nil, nil
	}
	head, err := newHead(schema, steps, t.settings.Hidden, t.options.Ignore, random)
	if err != nil || t.options.Start == StartRandom {
		return head, err
	}
	bc.Fit(*head, steps, random)
	return head, nil
}

// keeps tells whether training starts from a stored network as it is, and says where that is not what was asked for.
func (t *trainer) keeps(schema *features.Schema, head learn.Head, steps []*learn.Step) bool {
	isRead := func(name string) bool {
		isNamed := func(input network.Input) bool { return input.Name == name }
		return slices.ContainsFunc(slices.Concat(head.Shared, head.PerOption), isNamed) ||
			head.MarksDefault && name == schema.DefaultName()
	}
	hasTeacher := t.options.Teacher != nil
	switch at := slices.IndexFunc(t.options.Ignore, isRead); {
	case at >= 0 && hasTeacher:
		slog.Warn("the policy to start from reads an ignored feature, so the start is only a clone of it",
			"kind", schema.Kind, "feature", t.options.Ignore[at])
		return false
	case at >= 0:
		slog.Warn("the policy to start from reads an ignored feature, and will go on reading it",
			"kind", schema.Kind, "feature", t.options.Ignore[at])
	case hasTeacher && len(steps) > 0:
		if agreement := bc.Agreement(head, steps); agreement < 1 {
			slog.Warn(fmt.Sprintf("the start has the networks of %s, but differs from it at %.1f%% of the %s "+
				"decisions: a policy in training leaves none to the heuristic",
				t.options.Start, 100*(1-agreement), schema.Kind))
		}
	}
	return true
}

// relabel gives steps the choices that the start is to copy.
func (t *trainer) relabel(schema *features.Schema, steps []*learn.Step) error {
	teacher := t.options.Teacher
	if teacher == nil && t.options.Start == StartFirst {
		teacher = advisor.Func(func(*advisor.Query) (int, error) { return 0, nil })
	} else if teacher == nil {
		return nil
	}
	for _, step := range steps {
		advice, err := teacher.Advise(queryOf(step, schema, ""))
		if err != nil {
			return err
		}
		step.Choice = advice.Choice()
		advice.Report(advisor.Unattempted)
	}
	return nil
}

func newHead(
	schema *features.Schema, steps []*learn.Step, hidden []int, ignored []string, random *rand.Rand,
) (*learn.Head, error) {
	fresh := learn.NewNetwork(schema, steps, hidden, ignored, random)
	policy, err := learn.Bind([]*network.Network{fresh}, []*features.Schema{schema})
	if err != nil {
		return nil, err
	}
	return &policy.Heads[0], nil
}

// selectSchemas keeps the schemas of the given kinds, or all, and checks the names of ignored features.
func selectSchemas(schemas []*features.Schema, kinds, ignored []string) (selected []*features.Schema, err error) {
	var allKinds, names []string
	for _, schema := range schemas {
		allKinds = append(allKinds, schema.Kind)
		if len(kinds) == 0 || slices.Contains(kinds, schema.Kind) {
			selected = append(selected, schema)
			for _, input := range schema.Inputs() {
				names = append(names, input.Name)
			}
		}
	}
	for _, kind := range kinds {
		if !slices.Contains(allKinds, kind) {
			return nil, fmt.Errorf("no decision is called %q%s", kind, suggest.Hint(kind, allKinds))
		}
	}
	for _, name := range ignored {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("no feature is called %q%s", name, suggest.Hint(name, names))
		}
	}
	return selected, nil
}

// matchingFeatures replaces each pattern by the names that it matches, if there are any.
func matchingFeatures(schemas []*features.Schema, patterns []string) (names []string) {
	for _, pattern := range patterns {
		var matches []string
		for _, schema := range schemas {
			for _, input := range schema.Inputs() {
				if isMatch, _ := path.Match(pattern, input.Name); isMatch && !slices.Contains(matches, input.Name) {
					matches = append(matches, input.Name)
				}
			}
		}
		if matches == nil {
			matches = []string{pattern}
		}
		names = append(names, matches...)
	}
	return names
}
