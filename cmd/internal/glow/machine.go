package glow

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/compiler"
)

// machine holds the flags that, with -target, describe a machine in LLVM's words.
type machine struct {
	architecture, processor, floatABI string
	features                          []string
}

func (m *machine) register(flags *pflag.FlagSet) {
	flags.StringVar(&m.architecture, "march", "", "compile for this `ARCHITECTURE`: x86-64, aarch64 or arm")
	flags.StringVar(&m.processor, "mcpu", "", "compile for this `PROCESSOR`, such as cortex-m4 or haswell")
	for _, name := range []string{"mattr", "target-feature"} {
		flags.Func(name, "`FEATURES` that the code may use, as in +avx2,+fma", func(list string) error {
			for feature := range strings.SplitSeq(list, ",") {
				if strings.HasPrefix(feature, "-") {
					return errors.New("turning a feature off is not supported: " +
						"name a processor that lacks it with -mcpu")
				}
				m.features = append(m.features, strings.TrimPrefix(feature, "+"))
			}
			return nil
		})
	}
	flags.StringVar(&m.floatABI, "float-abi", "", "how a Cortex-M passes floats: `hard`, softfp (the default) or soft")
}

const x86, arm = "x86_64", "aarch64"

// architectures are also nnc's names for their baselines.
var architectures = map[string]string{"x86_64": x86, "x86-64": x86, "amd64": x86, "aarch64": arm, "arm64": arm}

// processorFamilies lead from LLVM's names for processors, where nnc has none, to a target that they all run.
var processorFamilies = []struct {
	names  *regexp.Regexp
	target string
}{
	{
		regexp.MustCompile(`^(cortex-(a65|a7[5-8]|a[57][0-9][0-9]|x[0-9]+)[a-z]*|neoverse-.*|apple-m.|ampere1.*)$`),
		"neon-dotprod",
	},
	{
		regexp.MustCompile(`^(cortex-a(34|35|57|73)|apple-.*|exynos-m.|thunderx.*|cyclone|kryo|falkor|carmel|a64fx)$`),
		"neon",
	},
	{
		regexp.MustCompile(`^(cooperlake|icelake-client|tigerlake|rocketlake|emeraldrapids|graniterapids)$`),
		"avx512-vnni",
	},
	{regexp.MustCompile(`^(skx|cannonlake)$`), "avx512"},
	{regexp.MustCompile(`^(raptorlake|meteorlake|arrowlake|lunarlake|sierraforest)$`), "avx2-vnni"},
	{regexp.MustCompile(`^(core-avx2|bdver4|knl)$`), "avx2"},
	{
		regexp.MustCompile(`^(nocona|core2|penryn|nehalem|corei7|westmere|sandybridge|corei7-avx|ivybridge|` +
			`core-avx-i|atom|bonnell|silvermont|slm|goldmont(-plus)?|tremont|k8|amdfam10|btver[12]|bdver[123])$`),
		x86,
	},
}

// Objects are ELF, which these systems do not link.
var otherSystems = regexp.MustCompile(`apple|darwin|macos|ios|windows|mingw|msvc`)

// target returns nnc's name for the machine, given the value of -target.
func (m *machine) target(triple string) (string, error) {
	if strings.HasPrefix(m.processor, "cortex-m") || thumbTriple.MatchString(triple) ||
		thumbTriple.MatchString(m.architecture) {
		return m.microcontroller(triple)
	}
	if cmp.Or(m.floatABI, "hard") != "hard" {
		return "", fmt.Errorf(
			"-float-abi=%s is for a Cortex-M: other targets pass floats in their own registers",
			m.floatABI,
		)
	}
	name, architecture := triple, ""
	if m.architecture != "" {
		if architecture = architectures[m.architecture]; architecture == "" {
			return "", fmt.Errorf("-march=%s is not supported: the architectures are x86-64, aarch64 and arm",
				m.architecture)
		}
		name = cmp.Or(name, architecture)
	}
	first, system, _ := strings.Cut(triple, "-")
	if known := cmp.Or(architectures[triple], architectures[first]); known != "" {
		if otherSystems.MatchString(system) {
			return "", fmt.Errorf("-target=%s is not supported: "+
				"the code is for systems that use ELF, such as Linux", triple)
		}
		name = known
	} else if _, err := compiler.InstructionSet(triple); err != nil {
		return "", fmt.Errorf("-target=%s is not supported: %w", triple, err)
	}
	if m.processor != "" && m.processor != "generic" {
		processor, err := processorTarget(m.processor)
		if err != nil {
			return "", err
		}
		if name != "" && isARM(name) != isARM(processor) {
			return "", fmt.Errorf("-mcpu=%s is not a processor of the target %s", m.processor, name)
		}
		name = processor
	} else if m.processor == "generic" && name == "" {
		name = "portable"
	}
	if architecture != "" && isARM(name) != isARM(architecture) {
		return "", fmt.Errorf("-march=%s is not the architecture of the target %s", m.architecture, name)
	}
	return m.withFeatures(name), nil
}

var thumbTriple = regexp.MustCompile(`^(arm|thumb)(v[678][a-z0-9.]*)?(-.*)?$`)

// microcontroller passes floats as LLVM does for the triple, unless -float-abi says how.
func (m *machine) microcontroller(triple string) (string, error) {
	core, err := compiler.InstructionSet(m.processor)
	if err != nil || !strings.HasPrefix(core, "cortex-m") {
		return "", fmt.Errorf("32-bit ARM needs -mcpu with cortex-m0plus, m3, m4, m7, m33 or m55, not %q", m.processor)
	}
	for _, name := range []string{triple, m.architecture} {
		if name != "" && !thumbTriple.MatchString(name) {
			return "", fmt.Errorf("-mcpu=%s is not a processor of the target %s", m.processor, name)
		}
	}
	abis := []string{m.floatABI}
	if m.floatABI == "" && strings.HasSuffix(triple, "hf") {
		abis = []string{"hard"}
	} else if m.floatABI == "" {
		abis = []string{"softfp", "soft"}
	}
	for _, abi := range abis {
		if _, err := compiler.InstructionSet(core + "-" + abi); err == nil {
			return core + "-" + abi, nil
		}
	}
	return "", fmt.Errorf("-float-abi=%s is not one that %s has", abis[0], core)
}

// withFeatures widens a target. A feature only permits, so one that no kernel uses changes nothing.
func (m *machine) withFeatures(name string) string {
	if name == "" || name == "native" || name == "portable" {
		return name
	}
	for _, step := range []struct{ from, feature, to string }{
		{"portable", "avx2", "avx2"}, {"portable", "avx512bw", "avx512"}, {"avx2", "avx512bw", "avx512"},
		{"avx2", "avxvnni", "avx2-vnni"}, {"avx512", "avx512vnni", "avx512-vnni"}, {"neon", "dotprod", "neon-dotprod"},
	} {
		if set, _ := compiler.InstructionSet(name); set == step.from && slices.Contains(m.features, step.feature) {
			name = step.to
		}
	}
	return name
}

func processorTarget(processor string) (string, error) {
	if _, err := compiler.InstructionSet(processor); err == nil {
		return processor, nil
	}
	for _, family := range processorFamilies {
		if family.names.MatchString(processor) {
			return family.target, nil
		}
	}
	return "", fmt.Errorf("-mcpu=%s is not supported: "+
		"want a 64-bit x86 or ARM processor, such as haswell or cortex-a53, or a Cortex-M", processor)
}

func isARM(target string) bool {
	set, _ := compiler.InstructionSet(target)
	return set == "neon"
}
