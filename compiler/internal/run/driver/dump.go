package driver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/internal/outfile"
)

// dump writes the IR of one plan, a numbered file for each step. A nil dump writes nothing.
type dump struct {
	dir     string
	steps   int
	printer graph.Printer
}

// newDump takes the first number that is free in the folder, so that no earlier dump is mixed in or lost.
func newDump(dir string) (*dump, error) {
	if dir == "" {
		return nil, nil
	}
	if err := outfile.MkdirAll(dir); err != nil {
		return nil, err
	}
	for number := 1; ; number++ {
		d := &dump{dir: filepath.Join(dir, fmt.Sprint("plan", number))}
		if err := os.Mkdir(d.dir, 0o777); !errors.Is(err, os.ErrExist) {
			return d, err
		}
	}
}

func (d *dump) graph(step string, g *graph.Graph) error {
	if d == nil {
		return nil
	}
	return errors.Join(d.write(step+".dot", g.Dot()), d.text(step, d.printer.Print(g)))
}

func (d *dump) text(step string, ir fmt.Stringer) error {
	if d == nil {
		return nil
	}
	defer func() { d.steps++ }()
	return d.write(step+".txt", ir.String())
}

func (d *dump) write(name, text string) error {
	return outfile.Write(filepath.Join(d.dir, fmt.Sprintf("%02d-%s", d.steps, name)), []byte(text))
}
