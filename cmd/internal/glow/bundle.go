package glow

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/units"
)

// Bundle holds -emit-bundle and the flags that shape its files.
type Bundle struct {
	Dir     string
	options compiler.BundleOptions
	api     *string
}

// Register declares the flags.
func (b *Bundle) Register(flags *pflag.FlagSet) {
	flags.StringVar(&b.Dir, "emit-bundle", "", "write the bundle to `DIR`")
	flags.StringVar(&b.options.Name, "network-name", "",
		"`NAME` of the bundle's files and macros (default the model's)")
	flags.StringVar(&b.options.Entry, "main-entry-name", "", "`NAME` of the bundle's function (default the network's)")
	b.api = cli.Choice(flags, "bundle-api", "whether sizes are macros or a variable", "static", "dynamic")
	flags.BoolVar(&b.options.Verbose, "bundle-api-verbose", false, "list the constants in the header too")
	cli.Choice(flags, "relocation-model", "the object links either way", "static", "pic")
}

// Check returns the usage error in the flags, if there is one.
func (b *Bundle) Check(call *cli.Call, f *Flags) error {
	for _, flag := range []string{"emit-bundle", "network-name", "main-entry-name"} {
		if call.Flags.Changed(flag) && call.Flags.Lookup(flag).Value.String() == "" {
			return cli.Usagef("-%s must not be empty", flag)
		}
	}
	for _, flag := range []string{"network-name", "main-entry-name", "bundle-api", "bundle-api-verbose"} {
		if call.Flags.Changed(flag) && b.Dir == "" {
			return cli.Usagef("-%s needs -emit-bundle", flag)
		}
	}
	switch {
	case b.Dir != "" && f.Options.Backend == "interpreter":
		return cli.Usagef("-emit-bundle needs -backend=CPU")
	case b.Dir != "" && f.Precision.DumpProfile != "":
		return cli.Usagef("-dump-profile runs the model, so it excludes -emit-bundle")
	case len(f.models) == 0:
		return nil
	}
	name := cmp.Or(compileflags.NamePattern(b.options.Name), compileflags.ModelPattern(f.models[0]))
	return call.Writes("-emit-bundle", b.Dir, name+".[oh]", name+".weights.bin", name+".weights.txt")
}

// BundleReport is what -json prints of a bundle.
type BundleReport struct {
	Bundle          string `json:"bundle"`
	CodeBytes       int    `json:"code_bytes"`
	WeightBytes     int    `json:"weight_bytes"`
	ActivationBytes int    `json:"activation_bytes"`
}

// Emit writes the bundle.
func (b *Bundle) Emit(call *cli.Call, f *Flags, model *compiler.Model, shapes compiler.Shapes) (BundleReport, error) {
	options := b.options
	options.Dynamic, options.Threads = *b.api == "dynamic", f.Options.Threads
	if base := filepath.Base(f.models[0]); options.Name == "" && f.isFolder() {
		options.Name = strings.Trim(strings.TrimSuffix(base, filepath.Ext(base)), ".")
	}
	plan, err := model.SaveBundle(call.Context, b.Dir, shapes, options)
	if err != nil {
		return BundleReport{}, err
	}
	f.Precision.Report(call, plan)
	call.Notef("wrote a bundle to %s, with %s of code, %s of weights and %s of activations", b.Dir,
		units.Bytes(plan.CodeBytes), units.Bytes(plan.WeightBytes), units.Bytes(plan.ArenaBytes))
	return BundleReport{b.Dir, plan.CodeBytes, plan.WeightBytes, plan.ArenaBytes}, nil
}
