package inspect

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/suggest"
	"github.com/nnc/nnc/modelrunner"
)

type jsonTensor struct {
	DType string            `json:"dtype"`
	Shape []int             `json:"shape"`
	Data  []json.RawMessage `json:"data"`
}

// DType spells a type as NumPy and TensorFlow do.
func DType(t features.Type) string {
	if t.IsFloat() {
		return fmt.Sprint("float", 8*t.Size())
	}
	return strings.TrimSuffix(string(t), "_t")
}

// Evaluate answers each line of in, which maps input names to {dtype, shape, data}, with a line that
// gives the outputs in the same form.
func Evaluate(signature *modelrunner.Signature, in io.Reader, out io.Writer) error {
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, 1<<28)
	e := evaluation{signature: signature}
	for number := 1; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		outputs, err := e.answer(lines.Bytes())
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if err := json.NewEncoder(out).Encode(outputs); err != nil {
			return err
		}
	}
	return lines.Err()
}

type evaluation struct {
	signature *modelrunner.Signature
	runner    *modelrunner.Runner // made for shapes
	shapes    [][]int
}

func (e *evaluation) answer(line []byte) (map[string]jsonTensor, error) {
	var given map[string]jsonTensor
	if err := json.Unmarshal(line, &given); err != nil {
		return nil, fmt.Errorf(`expected an object such as {"x": {"dtype": "float32", "shape": [1], "data": [0.5]}}, `+
			`with any "NaN" or "Infinity" in quotes: %w`, err)
	}
	var names []string
	for _, input := range e.signature.Inputs {
		names = append(names, input.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("signature %q has no input %q%s", e.signature.Name, name, suggest.Hint(name, names))
		}
	}
	var shapes [][]int
	for _, name := range names {
		if _, ok := given[name]; !ok {
			return nil, fmt.Errorf("input %q is missing", name)
		}
		shapes = append(shapes, given[name].Shape)
	}
	if e.runner == nil || !slices.EqualFunc(shapes, e.shapes, slices.Equal) {
		runner, err := e.signature.NewRunner(shapes...)
		if err != nil {
			return nil, err
		}
		e.runner, e.shapes = runner, shapes
	}
	for i, input := range e.signature.Inputs {
		if err := given[input.Name].decode(input.Type, e.runner.Inputs[i]); err != nil {
			return nil, fmt.Errorf("input %q: %w", input.Name, err)
		}
	}
	if err := e.runner.Run(); err != nil {
		return nil, err
	}
	outputs := map[string]jsonTensor{}
	for i, output := range e.signature.Outputs {
		shape := append([]int{}, e.runner.OutputShapes[i]...)
		outputs[output.Name] = jsonTensor{DType(output.Type), shape, jsonNumbers(output.Type, e.runner.Outputs[i])}
	}
	return outputs, nil
}

func (j jsonTensor) decode(t features.Type, into features.Values) error {
	if j.DType != DType(t) {
		return fmt.Errorf("its dtype must be %q, not %q", DType(t), j.DType)
	}
	if len(j.Data) != len(into) {
		return fmt.Errorf("shape %v needs %d numbers, not %d", j.Shape, len(into), len(j.Data))
	}
	for i, raw := range j.Data {
		text := strings.NewReplacer(`"`, "", "true", "1", "false", "0").Replace(string(raw))
		x, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("%s is not a number; the data is one flat list", raw)
		}
		into[i] = t.Decode(nil, t.Encode(nil, features.Values{x}))[0]
		if !t.IsFloat() && (into[i] != x || max(x, -x) >= 1<<53) {
			return fmt.Errorf("%s is not a whole number that fits %s and lies within ±2^53", raw, DType(t))
		}
	}
	return nil
}
