package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/internal/suggest"
)

func isHelp(arg string) bool { return arg == "-h" || arg == "-help" || arg == "--help" }

// parse sets the flags and collects the arguments. It walks the line itself
// because pflag reads -advisor as a cluster of one-letter flags.
func (c *Call) parse(args []string, command *Command) error {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			c.Args = append(c.Args, args...)
			return nil
		case isHelp(arg):
			return pflag.ErrHelp
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			c.Args = append(c.Args, arg)
			if command.Wraps {
				c.Args = append(c.Args, args...)
				return nil
			}
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
		flag := c.lookup(name)
		switch {
		case flag == nil && command.Refused[name] != "":
			return Usagef("-%s is not supported: %s", name, command.Refused[name])
		case flag == nil:
			var names []string
			c.Flags.VisitAll(func(f *pflag.Flag) { names = append(names, "-"+f.Name) })
			return Usagef("unknown flag -%s%s", name, suggest.Hint("-"+name, names))
		case hasValue:
		case flag.NoOptDefVal != "":
			value = flag.NoOptDefVal
		case len(args) == 0 || c.namesFlag(args[0]):
			return Usagef("-%s needs a value", name)
		default:
			value, args = args[0], args[1:]
		}
		if err := c.Flags.Set(flag.Name, value); err != nil {
			return Usagef("-%s=%s: %s", name, value, explain(flag, errors.Unwrap(err)))
		}
	}
	return nil
}

func (c *Call) lookup(name string) *pflag.Flag {
	if flag := c.Flags.Lookup(name); flag != nil || len(name) != 1 {
		return flag
	}
	return c.Flags.ShorthandLookup(name)
}

// namesFlag keeps "-o -json" from making a folder called -json.
func (c *Call) namesFlag(arg string) bool {
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return strings.HasPrefix(arg, "-") && c.lookup(name) != nil
}

func explain(flag *pflag.Flag, err error) string {
	kind := flag.Value.Type()
	switch {
	case errors.Is(err, strconv.ErrRange):
		return "the number is out of range"
	case kind == "bool":
		return "want true or false"
	case kind == "duration":
		return "want a duration such as 30s or 10m"
	case strings.HasPrefix(kind, "int"):
		return "want a whole number"
	case strings.HasPrefix(kind, "uint"):
		return "want a whole number that is not negative"
	case strings.HasPrefix(kind, "float"):
		return "want a number"
	}
	return err.Error()
}

func checkArgs(command *Command, args []string, lastIsReplaced bool) error {
	words := strings.Fields(command.Args)
	if lastIsReplaced {
		words[len(words)-1] = "[...]"
	}
	for i, word := range words {
		if strings.HasPrefix(word, "[") || command.Wraps && i > 0 {
			break
		}
		if i >= len(args) {
			return Usagef("%s needs %s", command.Name, strings.TrimSuffix(word, "..."))
		}
	}
	if len(args) > len(words) && !lastIsReplaced && !strings.Contains(command.Args, "...") {
		return Usagef("unexpected argument %q", args[len(words)])
	}
	return nil
}

// Choice declares a flag that takes one of a few words. The first is the default.
func Choice(flags *pflag.FlagSet, name, usage string, choices ...string) *string {
	c := &choice{value: choices[0], choices: choices}
	flags.Var(c, name, usage)
	return &c.value
}

type choice struct {
	value   string
	choices []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.choices, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.choices, value) {
		return fmt.Errorf("want one of %s%s", strings.Join(c.choices, ", "), suggest.Hint(value, c.choices))
	}
	c.value = value
	return nil
}
