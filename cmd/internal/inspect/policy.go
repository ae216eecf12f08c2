package inspect

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/logger"
	"github.com/nnc/nnc/modelrunner"
)

// A Description is what `nnc policy show` knows.
type Description struct {
	Name           string                        `json:"name"`
	Compiler       string                        `json:"compiler,omitempty"`
	Objective      string                        `json:"objective,omitempty"`
	InstructionSet string                        `json:"instruction_set,omitempty"`
	Training       map[string]string             `json:"training,omitempty"`
	Domains        map[string]modelrunner.Domain `json:"domains,omitempty"`
	Signatures     []Signature                   `json:"signatures"`
}

// A Signature describes one function of a policy.
type Signature struct {
	Name       string          `json:"name"`
	Inputs     []features.Spec `json:"inputs"`
	Outputs    []features.Spec `json:"outputs"`
	Problem    string          `json:"problem,omitempty"` // why it cannot be run
	Hidden     []int           `json:"hidden,omitempty"`
	Parameters int             `json:"parameters,omitempty"`
	Influences []Influence     `json:"influences,omitempty"`
	MeasuredOn string          `json:"measured_on,omitempty"`
}

// Describe looks into a policy, which was loaded from dir unless that is empty. It measures which
// features matter on the given log files, and failing those on the quantiles that nnc stores.
func Describe(policy *modelrunner.Policy, dir string, logFiles []string) (*Description, error) {
	info := policy.Info
	d := &Description{
		Name: policy.Name, Compiler: info.Compiler, Objective: info.Objective,
		InstructionSet: info.InstructionSet, Training: info.Training,
	}
	d.Domains = info.Domains
	var networks []*network.Network
	if dir != "" && info.Schemas != nil {
		var err error
		if networks, _, err = policyfile.Read(dir); err != nil {
			return nil, err
		}
	}
	type sample struct {
		sites  []*advisor.Query
		source string
	}
	logged := map[string]sample{} // by signature
	for _, file := range logFiles {
		log, err := logger.Read(file)
		if err != nil {
			return nil, err
		}
		sites, err := LoggedSites(log)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		if sites == nil {
			continue
		}
		if signature := policy.SignatureFor(log.Header.Schema); signature != nil {
			logged[signature.Name] = sample{sites, fmt.Sprintf("%d sites of %s", len(sites), file)}
		}
	}
	for _, signature := range policy.Signatures {
		s := Signature{Name: signature.Name, Inputs: signature.Inputs, Outputs: signature.Outputs}
		sample := logged[s.Name]
		for _, n := range networks {
			at := slices.IndexFunc(info.Schemas, func(schema *features.Schema) bool {
				return schema.Kind == n.Kind && schema.SignatureName() == s.Name
			})
			if at < 0 {
				continue
			}
			if s.Hidden, s.Parameters = n.Hidden, len(n.Parameters); sample.sites == nil {
				sample.sites = InventedSites(n, info.Schemas[at])
				sample.source = "sites drawn from its training quantiles"
			}
		}
		if sample.sites != nil {
			trained, err := advisor.NewTrained(policy, []*features.Schema{sample.sites[0].Schema})
			if err == nil {
				s.Influences, err = Influences(trained, sample.sites)
			}
			if err != nil {
				return nil, err
			}
			s.MeasuredOn = sample.source
		} else if _, err := signature.NewRunner(); err != nil {
			s.Problem = err.Error()
		}
		d.Signatures = append(d.Signatures, s)
	}
	return d, nil
}
