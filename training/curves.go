package training

import (
	"bytes"
	"encoding/csv"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/training/internal/tensorboard"
)

func (i Iteration) allFigures() map[string]float64 {
	figures := map[string]float64{
		"reward/validation": i.Validation, "updates": float64(i.Updates),
		"episodes/run": float64(i.Episodes), "episodes/failed": float64(i.Failures),
	}
	maps.Copy(figures, i.Figures)
	return figures
}

// saveEvents appends where it can, because a running TensorBoard keeps the file open.
func (w *workspace) saveEvents(history []Iteration) error {
	events := tensorboard.Header()
	for _, iteration := range history {
		events = tensorboard.AppendScalars(events, iteration.Time, iteration.Number, iteration.allFigures())
	}
	path := filepath.Join(w.dir, tensorboard.FileName)
	written, err := os.ReadFile(path)
	if err != nil || !bytes.HasPrefix(events, written) {
		return outfile.Write(path, events)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(events[len(written):])
	return errors.Join(err, file.Close())
}

// saveCurves writes a row for each iteration. A figure that an iteration lacks is left empty.
func (w *workspace) saveCurves(history []Iteration) error {
	all := map[string]float64{}
	for _, iteration := range history {
		maps.Copy(all, iteration.allFigures())
	}
	names := slices.Sorted(maps.Keys(all))
	rows := [][]string{append([]string{"iteration", "seconds"}, names...)}
	for _, iteration := range history {
		row := []string{strconv.Itoa(iteration.Number), strconv.FormatFloat(iteration.Elapsed.Seconds(), 'f', 3, 64)}
		figures := iteration.allFigures()
		for _, name := range names {
			cell := ""
			if value, isKnown := figures[name]; isKnown {
				cell = strconv.FormatFloat(value, 'g', 9, 64)
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	var table bytes.Buffer
	if err := csv.NewWriter(&table).WriteAll(rows); err != nil {
		return err
	}
	return outfile.Write(filepath.Join(w.dir, "curves.csv"), table.Bytes())
}
