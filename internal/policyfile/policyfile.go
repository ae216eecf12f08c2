// Package policyfile stores trained networks as a SavedModel, and reads them back for more training.
package policyfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/modelrunner"
)

type metadata struct {
	modelrunner.Info
	Networks []layout `json:"networks"`
}

// A layout is a network without its numbers, which are in the graph.
type layout struct {
	Kind         string   `json:"kind"`
	Shared       []string `json:"shared"`
	PerOption    []string `json:"per_option"`
	MarksDefault bool     `json:"marks_default"`
	Choices      int      `json:"choices"`
	Hidden       []int    `json:"hidden"`
}

// Write makes dir a policy with a signature for each network, whose schema must be in info. It replaces
// an older policy of nnc's in one step, and leaves other files in the folder alone.
func Write(dir string, info modelrunner.Info, networks []*network.Network) (err error) {
	defer nameErrors(dir, &err)
	if err := CheckReplaceable(dir); err != nil {
		return err
	}
	builder, record := &savedmodel.Builder{}, metadata{Info: info}
	var outputSpec []savedmodel.OutputSpec
	for _, n := range networks {
		at := slices.IndexFunc(info.Schemas, func(s *features.Schema) bool { return s.Kind == n.Kind })
		if at < 0 {
			return fmt.Errorf("no schema for the %s network", n.Kind)
		}
		schema := info.Schemas[at]
		_, err := n.Encoder(schema)
		if err := errors.Join(err, schema.Validate(), n.Validate()); err != nil {
			return err
		}
		outputs := (&graph{Builder: builder, schema: schema}).add(n)
		if schema.SignatureName() == savedmodel.LLVMSignature {
			outputSpec = outputs
		}
		record.Networks = append(record.Networks, layout{
			n.Kind, names(n.Shared), names(n.PerOption), n.MarksDefault, n.Choices, n.Hidden,
		})
	}
	if err := builder.Write(dir, record); err != nil || outputSpec == nil {
		return err
	}
	data, err := json.MarshalIndent(outputSpec, "", "  ")
	if err != nil {
		return err
	}
	return outfile.Write(filepath.Join(dir, savedmodel.OutputSpecFile), append(data, '\n'))
}

// CheckReplaceable refuses a folder that holds a sound SavedModel which this nnc could not have written.
func CheckReplaceable(dir string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return errors.New("a policy is a folder, and a file of that name is in the way")
	}
	ours := false
	model, err := savedmodel.Load(dir)
	if err == nil {
		ours, err = model.Metadata(&metadata{})
	}
	switch {
	case ours, errors.Is(err, fs.ErrNotExist),
		errors.Is(err, savedmodel.ErrNoGraph), errors.Is(err, savedmodel.ErrDamaged):
		return nil
	case err != nil:
		return fmt.Errorf("cannot replace what the folder holds: %w", err)
	}
	return errors.New("the folder holds a SavedModel that nnc did not write; choose another")
}

func names(inputs []network.Input) []string {
	list := make([]string, len(inputs))
	for i, input := range inputs {
		list[i] = input.Name
	}
	return list
}

func nameErrors(dir string, err *error) {
	if *err != nil {
		*err = fmt.Errorf("policy %s: %w", dir, *err)
	}
}

// Read returns what [Write] was given, with the parameters rounded to float32.
func Read(dir string) (networks []*network.Network, info modelrunner.Info, err error) {
	defer nameErrors(dir, &err)
	model, err := savedmodel.Load(dir)
	if err != nil {
		return nil, info, err
	}
	var record metadata
	if ours, err := model.Metadata(&record); err != nil {
		return nil, info, err
	} else if !ours {
		return nil, info, errors.New("nnc did not train it, so it can be run and cloned, but not trained further")
	}
	for _, l := range record.Networks {
		n, err := l.read(model)
		if err != nil {
			return nil, info, fmt.Errorf("%s network: %w", l.Kind, err)
		}
		networks = append(networks, n)
	}
	return networks, record.Info, nil
}

func (l layout) read(model *savedmodel.Model) (*network.Network, error) {
	inputs := func(names []string) (list []network.Input) {
		for _, name := range names {
			boundaries := model.Attr(bucketsNode(l.Kind, name), "boundaries").GetList().GetF()
			list = append(list, network.Input{Name: name, Boundaries: boundaries})
		}
		return list
	}
	n := &network.Network{
		Kind: l.Kind, Shared: inputs(l.Shared), PerOption: inputs(l.PerOption),
		MarksDefault: l.MarksDefault, Choices: l.Choices, Hidden: l.Hidden,
	}
	var nodes []string
	if len(l.Shared) > 0 {
		nodes = append(nodes, weightsNode(l.Kind, 0, true))
	}
	for layer := range len(l.Hidden) + 1 {
		if layer > 0 || len(l.PerOption) > 0 || l.MarksDefault {
			nodes = append(nodes, weightsNode(l.Kind, layer, false))
		}
		nodes = append(nodes, biasNode(l.Kind, layer))
	}
	for _, node := range nodes {
		tensor, err := model.Constant(node)
		if err != nil {
			return nil, err
		}
		n.Parameters = append(n.Parameters, tensor.Data...)
	}
	return n, n.Validate()
}
