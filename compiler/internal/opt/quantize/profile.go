package quantize

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/room"
)

const (
	profileVersion  = 1
	maxProfileBytes = 256 << 20
)

// Profile is what a float model's tensors held on sample data.
type Profile struct {
	Model   Identity
	Tensors []*Range // in the order in which the model computes them

	digest string // of the file that it was read from
}

// Range describes one tensor. The first four keys are Glow's.
type Range struct {
	Name      string    `yaml:"NodeOutputName"`
	Min       *number   `yaml:"Min"`
	Max       *number   `yaml:"Max"`
	Histogram []uint64  `yaml:"Histogram,flow"` // equal bins from Min to Max
	Channels  *Channels `yaml:"Channels,omitempty"`
}

// Channels describes each channel of a tensor that a layer reads.
type Channels struct {
	Axis      int       `yaml:"Axis"`
	Count     int       `yaml:"Count"` // of the values seen in each
	Min       []float32 `yaml:"Min,flow"`
	Max       []float32 `yaml:"Max,flow"`
	Mean      []float32 `yaml:"Mean,flow"`
	Deviation []float32 `yaml:"Deviation,flow"`
}

// number is written with a decimal point, without which readers of YAML 1.1 take 1e-05 for text.
type number float32

func (n number) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatFloat(float64(n), 'e', 8, 32)}, nil
}

// hash is written in hexadecimal, as Glow's is.
type hash uint64

func (h hash) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprintf("0x%016X", uint64(h))}, nil
}

type versionDocument struct {
	Tools  string `yaml:"GlowToolsVersion"`
	Format int    `yaml:"NncFormat"`
}

// Write stores the profile as Glow's three YAML documents.
func (p *Profile) Write(path string) error {
	var text bytes.Buffer
	for _, document := range []any{versionDocument{"nnc", profileVersion}, p.Model, p.Tensors} {
		text.WriteString("---\n")
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode(document), encoder.Close()); err != nil {
			return err
		}
		text.WriteString("...\n")
	}
	return outfile.Write(path, text.Bytes())
}

// ReadProfile reads what Write wrote, perhaps edited since.
func ReadProfile(path string) (*Profile, error) {
	if info, err := os.Stat(path); err == nil && (info.Size() > maxProfileBytes || info.Mode()&os.ModeDevice != 0) {
		return nil, fmt.Errorf("profile %s: not a file of at most %d MiB", path, maxProfileBytes>>20)
	}
	data, err := room.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("profile: %w", err)
	}
	p, err := parseProfile(data)
	if err != nil {
		return nil, fmt.Errorf("profile %s: %w", path, err)
	}
	return p, nil
}

func parseProfile(data []byte) (*Profile, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// YAML forbids a tab on an otherwise blank line.
	var trimmed bytes.Buffer
	for line := range bytes.Lines(data) {
		trimmed.Write(bytes.TrimRight(line, " \t\r\n"))
		trimmed.WriteByte('\n')
	}
	decoder := yaml.NewDecoder(&trimmed)
	var version versionDocument
	switch err := decoder.Decode(&version); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file is empty")
	case err != nil || version == versionDocument{}:
		return nil, errors.New(
			"this is not a profile, which is YAML that starts with GlowToolsVersion; -dump-profile makes one")
	case version.Format < 1:
		return nil, errors.New("it has no NncFormat, so it is Glow's own and names Glow's internal nodes; " +
			"make a new one with -dump-profile")
	case version.Format > profileVersion:
		return nil, fmt.Errorf("it has format version %d, and this nnc reads up to %d: use a newer nnc",
			version.Format, profileVersion)
	}
	p := &Profile{digest: fmt.Sprintf("%x", sha256.Sum256(data))}
	for _, document := range []any{&p.Model, &p.Tensors} {
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return nil, errors.New("the file is cut short: a profile has three YAML documents")
		} else if err != nil {
			return nil, fmt.Errorf("the file is damaged: %.300s", strings.Join(strings.Fields(err.Error()), " "))
		}
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the list of tensors; profiles cannot be joined")
	}
	return p, p.check()
}

func (p *Profile) check() error {
	seen := map[string]bool{}
	for i, r := range p.Tensors {
		if r == nil || r.Name == "" {
			return fmt.Errorf("entry %d has no NodeOutputName", i+1)
		}
		if seen[r.Name] {
			return fmt.Errorf("tensor %q is listed twice", r.Name)
		}
		seen[r.Name] = true
		if err := r.check(); err != nil {
			return fmt.Errorf("tensor %q: %w", r.Name, err)
		}
	}
	return nil
}

func (r *Range) check() error {
	switch {
	case r.Min == nil || r.Max == nil || r.Histogram == nil:
		return errors.New("it needs Min, Max and Histogram")
	case isNotFinite(*r.Min) || isNotFinite(*r.Max) || *r.Min > *r.Max:
		return fmt.Errorf("%v to %v is not a range", *r.Min, *r.Max)
	case len(r.Histogram) > MaxBins:
		return fmt.Errorf("its Histogram is past the limit of %d bins", MaxBins)
	case r.Channels == nil:
		return nil
	}
	c := r.Channels
	for _, list := range [][]float32{c.Min, c.Max, c.Mean, c.Deviation} {
		if len(list) == 0 || len(list) != len(c.Min) || slices.ContainsFunc(list, isNotFinite) {
			return errors.New("its Channels need a finite Min, Max, Mean and Deviation for each channel")
		}
	}
	return nil
}

func isNotFinite[T ~float32](x T) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }
