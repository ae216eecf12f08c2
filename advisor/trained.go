package advisor

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/internal/suggest"
	"github.com/nnc/nnc/modelrunner"
)

// Trained follows a policy, and the heuristic for the kinds of decision that the policy lacks.
type Trained struct {
	name     string
	bindings map[string]*binding // by kind
}

// A binding ties one signature to one schema.
type binding struct {
	schema   *features.Schema
	sources  []int // for each input, its place in the schema's Inputs; -1 stays zero
	decision int   // among the outputs
	logits   int   // or -1

	mutex  sync.Mutex
	runner *modelrunner.Runner
}

// NewTrained checks a policy against a compiler's schemas, and lists all that is wrong with it.
func NewTrained(policy *modelrunner.Policy, schemas []*features.Schema) (*Trained, error) {
	t := &Trained{name: policy.Name, bindings: map[string]*binding{}}
	var wanted, problems []string
	example := ""
	for _, schema := range schemas {
		if err := schema.Validate(); err != nil {
			return nil, err
		}
		wanted, example = append(wanted, schema.SignatureName()), schema.DecisionName()
		if signature := policy.SignatureFor(schema); signature != nil {
			b, wrong := bind(signature, schema)
			t.bindings[schema.Kind] = b
			for _, problem := range append(wrong, renumbered(policy.Info.Schemas, schema)...) {
				problems = append(problems, signature.Name+": "+problem)
			}
		}
	}
	if len(t.bindings) == 0 {
		return nil, fmt.Errorf("policy %s takes none of this compiler's decisions: "+
			"it needs a signature named one of %q, and has %q; in ONNX, an output such as %q makes one",
			policy.Name, wanted, policy.SignatureNames(), example)
	}
	if problems != nil {
		return nil, fmt.Errorf("policy %s cannot be used:\n  %s", policy.Name, strings.Join(problems, "\n  "))
	}
	return t, nil
}

// renumbered reports fixed choices that have moved since a policy was trained. Any may have been added after them.
func renumbered(trained []*features.Schema, now *features.Schema) (problems []string) {
	for _, then := range trained {
		kept := now.Choices[:min(len(then.Choices), len(now.Choices))]
		if then.Kind == now.Kind && !slices.Equal(then.Choices, kept) {
			problems = append(problems, fmt.Sprintf("it was trained to choose among %q, but the choices are %q",
				then.Choices, now.Choices))
		}
	}
	return problems
}

func bind(signature *modelrunner.Signature, schema *features.Schema) (b *binding, problems []string) {
	b = &binding{schema: schema}
	offered := schema.Inputs()
	var names []string
	for _, spec := range offered {
		names = append(names, spec.Name)
	}
	var shapes [][]int
	for _, input := range signature.Inputs {
		input.Name = cmp.Or(signature.Aliases[input.Name], input.Name)
		source, feature := slices.Index(names, input.Name), features.Spec{Shape: []int{1}}
		isTimeStep := signature.Name == savedmodel.LLVMSignature &&
			slices.ContainsFunc(savedmodel.TimeStep, func(s features.Spec) bool { return s.Name == input.Name })
		if source >= 0 {
			feature = offered[source]
		} else if !isTimeStep {
			problems = append(problems, fmt.Sprintf("there is no feature %q%s",
				input.Name, suggest.Hint(input.Name, names)))
		}
		shape, fits := closeShape(input.Shape, feature)
		if source >= 0 && !fits {
			problems = append(problems, fmt.Sprintf("input %q has shape %v, but the feature has shape %v",
				input.Name, input.Shape, feature.Shape))
		}
		// Widening is harmless, but a narrow integer would silently wrap or lose the fraction.
		isIndex := source >= len(schema.Shared)+len(schema.PerOption)
		if source >= 0 && !isIndex && !input.Type.IsFloat() && input.Type != feature.Type {
			problems = append(problems, fmt.Sprintf("input %q has type %s, but the feature has type %s",
				input.Name, input.Type, feature.Type))
		}
		b.sources, shapes = append(b.sources, source), append(shapes, shape)
	}

	output := func(matches func(name string) bool) int {
		return slices.IndexFunc(signature.Outputs, func(s features.Spec) bool {
			return matches(s.Name) || matches(signature.Aliases[s.Name])
		})
	}
	b.decision = output(func(name string) bool { return name == schema.DecisionName() })
	b.logits = output(func(name string) bool { return strings.HasSuffix(name, "logits") })
	if b.decision < 0 {
		problems = append(problems, fmt.Sprintf("there is no output %q", schema.DecisionName()))
	} else if spec := signature.Outputs[b.decision]; spec.Type.IsFloat() {
		problems = append(problems, fmt.Sprintf("output %q has type %s, but must be the index of an option (int64)",
			spec.Name, spec.Type))
	}

	var err error
	if b.runner, err = signature.NewRunner(shapes...); err != nil {
		return nil, append(problems, err.Error())
	}
	if b.decision >= 0 && b.runner.OutputShapes[b.decision] != nil && len(b.runner.Outputs[b.decision]) != 1 {
		problems = append(problems, fmt.Sprintf("output %q has shape %v, but must be one number",
			schema.DecisionName(), b.runner.OutputShapes[b.decision]))
	}
	return b, problems
}

// closeShape fixes the open extents of an input, and reports whether it then holds the feature. As in
// LLVM only the number of elements counts, so Keras's [batch, 1] holds a feature of shape [1].
func closeShape(shape []int, feature features.Spec) (closed []int, fits bool) {
	if shape == nil {
		return feature.Shape, true
	}
	closed, lastOpen := slices.Clone(shape), -1
	for axis, extent := range shape {
		if extent < 0 {
			closed[axis], lastOpen = 1, axis
		}
	}
	if n, _ := savedmodel.Elements(closed); n == 1 && lastOpen >= 0 {
		closed[lastOpen] = feature.Len()
	}
	n, _ := savedmodel.Elements(closed)
	return closed, n == feature.Len()
}

// Decides reports whether the policy, rather than the heuristic, takes a kind of decision.
func (t *Trained) Decides(kind string) bool { return t.bindings[kind] != nil }

// Advise implements [Advisor].
func (t *Trained) Advise(q *Query) (*Advice, error) {
	if !t.Decides(q.Schema.Kind) {
		return q.Answer(q.Default)
	}
	choice, err := t.choose(q)
	if err != nil {
		return nil, err
	}
	return t.answer(q, choice)
}

// choose runs the policy on a kind of decision that it takes. The choice may be illegal.
func (t *Trained) choose(q *Query) (int, error) {
	b := t.bindings[q.Schema.Kind]
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err := b.run(q); err != nil {
		return 0, fmt.Errorf("policy %s: %w", t.name, err)
	}
	return int(max(math.MinInt32, min(math.MaxInt32, b.runner.Outputs[b.decision][0]))), nil
}

func (t *Trained) answer(q *Query, choice int) (*Advice, error) {
	advice, err := q.Answer(choice)
	if err != nil {
		return nil, fmt.Errorf("policy %s: %w", t.name, err)
	}
	return advice, nil
}

// Logits returns the policy's score for each option, or nil if it does not take this kind of decision.
func (t *Trained) Logits(q *Query) ([]float64, error) {
	b := t.bindings[q.Schema.Kind]
	if b == nil {
		return nil, nil
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err := b.run(q); err != nil {
		return nil, fmt.Errorf("policy %s: %w", t.name, err)
	}
	n := len(q.Choices())
	if b.logits < 0 || len(b.runner.Outputs[b.logits]) < n {
		return nil, fmt.Errorf("policy %s has no output %q with a score for each option",
			t.name, q.Schema.Kind+"_logits")
	}
	return slices.Clone(b.runner.Outputs[b.logits][:n]), nil
}

func (b *binding) run(q *Query) error {
	if err := q.Validate(); err != nil {
		return err
	}
	if !sameFeatures(q.Schema, b.schema) {
		return q.errorf("its features are not those that the policy was loaded for")
	}
	for i, source := range b.sources {
		if source >= 0 {
			q.fill(b.runner.Inputs[i], source)
		}
	}
	if err := b.runner.Run(); err != nil {
		return err
	}
	if len(b.runner.Outputs[b.decision]) != 1 {
		return errors.New("the decision is not one number")
	}
	return nil
}

func sameFeatures(a, b *features.Schema) bool {
	same := func(x, y features.Feature) bool { return x.Name == y.Name }
	return a == b || a.Width == b.Width &&
		slices.EqualFunc(a.Shared, b.Shared, same) && slices.EqualFunc(a.PerOption, b.PerOption, same)
}
