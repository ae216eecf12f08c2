package cli

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"
)

// overview lists the commands whose names start with prefix.
func (p *Program) overview(prefix string) string {
	text := fmt.Sprintf("%s\n\nUsage: %s %sCOMMAND [flags] [ARGUMENTS]\n", p.Summary, p.Name, prefix)
	if command := p.find(p.Default); command != nil && prefix == "" {
		text += fmt.Sprintf("       %s [flags] %s    (short for '%s %s')\n", p.Name, command.Args, p.Name, command.Name)
	}
	var rows [][]string
	for _, command := range p.Commands {
		if strings.HasPrefix(command.Name, prefix) && !command.Hidden {
			rows = append(rows, []string{"  " + command.Name, command.Summary})
		}
	}
	slices.SortFunc(rows, slices.Compare)
	return text + "\nCommands:\n" + Table(rows) +
		fmt.Sprintf("\nRun '%s %sCOMMAND -help' for a command's flags and examples.\n", p.Name, prefix)
}

// maxValueWidth keeps one long list of choices from widening every row.
const maxValueWidth = 40

func (p *Program) help(command *Command, flags *pflag.FlagSet) string {
	usage := strings.TrimSpace(fmt.Sprintf("%s [flags] %s", p.invocation(command), command.Args))
	text := fmt.Sprintf("%s\n\nUsage: %s\n", command.Summary, usage)
	if command.Details != "" {
		text += "\n" + strings.TrimSpace(command.Details) + "\n"
	}
	text += "\nExamples:\n  " + strings.Join(command.Examples, "\n  ") + "\n"
	var rows [][]string
	flags.SortFlags = false
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		if len(value) > maxValueWidth && strings.Contains(value, "|") {
			value, usage = "WORD", usage+": "+strings.ReplaceAll(value, "|", ", ")
		}
		spelling := "  -" + flag.Name
		if flag.Shorthand != "" && flag.Shorthand != flag.Name {
			spelling = "  -" + flag.Shorthand + ", -" + flag.Name
		}
		if value != "" {
			spelling += "=" + value
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		rows = append(rows, []string{spelling, usage})
	})
	return text + "\nFlags (one dash or two):\n" + Table(rows)
}

// Table lays rows out in left-aligned columns.
func Table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t")) // a strings.Builder cannot fail
	}
	_ = columns.Flush()
	return text.String()
}
