package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/compiler"
)

// The header is read here because npyio's reader panics on a damaged one, and knows no version 3.

const npyMagic = "\x93NUMPY"

var npyTypes = map[string]compiler.DType{
	"f2": compiler.Float16, "f4": compiler.Float32, "f8": compiler.Float64, "b1": compiler.Bool,
	"i1": compiler.Int8, "i2": compiler.Int16, "i4": compiler.Int32, "i8": compiler.Int64,
	"u1": compiler.Uint8, "u2": compiler.Uint16, "u4": compiler.Uint32, "u8": compiler.Uint64,
}

var (
	descrField   = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([^'"]*)['"]|\[)`)
	fortranField = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeField   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\s,L]*)\)`) // Python 2 wrote 3L
	digits       = regexp.MustCompile(`\d+`)

	errHeader = errors.New("the .npy header is damaged or cut short")
)

func splitNPY(data []byte) (header string, body []byte, err error) {
	if len(data) < 12 || !bytes.HasPrefix(data, []byte(npyMagic)) {
		return "", nil, errHeader
	}
	start, length := 10, int(binary.LittleEndian.Uint16(data[8:]))
	switch data[6] {
	case 1:
	case 2, 3:
		start, length = 12, int(binary.LittleEndian.Uint32(data[8:]))
	default:
		return "", nil, fmt.Errorf("version %d of the .npy format is not supported", data[6])
	}
	if length > min(len(data)-start, 1<<20) {
		return "", nil, errHeader
	}
	return string(data[start : start+length]), data[start+length:], nil
}

// decodeNPY may change data, and keeps it.
func decodeNPY(data []byte) (*compiler.Tensor, error) {
	header, body, err := splitNPY(data)
	if err != nil {
		return nil, err
	}
	descr := descrField.FindStringSubmatch(header)
	fortran := fortranField.FindStringSubmatch(header)
	extents := shapeField.FindStringSubmatch(header)
	if descr == nil || fortran == nil || extents == nil {
		return nil, errHeader
	}
	dtype, ok := npyTypes[descr[2]]
	if !ok {
		return nil, fmt.Errorf("the array's dtype %q is not a real number type or bool: "+
			"it holds objects, records, text or complex numbers", descr[2])
	}
	var shape []int
	for _, number := range digits.FindAllString(extents[1], -1) {
		extent, err := strconv.Atoi(number)
		if err != nil {
			return nil, errHeader
		}
		shape = append(shape, extent)
	}
	t, err := compiler.NewRawTensor(dtype, shape, body)
	if err != nil {
		return nil, err
	}
	if descr[1] == ">" {
		for element := range slices.Chunk(t.Bytes(), dtype.Size()) {
			slices.Reverse(element)
		}
	}
	if dtype == compiler.Bool {
		for i, value := range t.Bytes() {
			t.Bytes()[i] = min(value, 1)
		}
	}
	if fortran[1] == "True" {
		toRowMajor(t)
	}
	return t, nil
}

func toRowMajor(t *compiler.Tensor) {
	shape, size, columnMajor := t.Shape(), t.DType().Size(), slices.Clone(t.Bytes())
	for from := range t.Len() {
		to, rest := 0, from
		for _, extent := range shape {
			to, rest = to*extent+rest%extent, rest/extent
		}
		copy(t.Bytes()[to*size:][:size], columnMajor[from*size:])
	}
}

// encodeNPY widens bfloat16, which NumPy lacks, to float32.
func encodeNPY(t *compiler.Tensor) (header, body []byte, err error) {
	if t.DType() == compiler.BFloat16 {
		if t, err = Convert(t, compiler.Float32); err != nil {
			return nil, nil, err
		}
	}
	var descr, shape string
	for code, dtype := range npyTypes {
		if dtype == t.DType() {
			descr = code
		}
	}
	for _, extent := range t.Shape() {
		shape += strconv.Itoa(extent) + ", "
	}
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", descr, shape)
	text += strings.Repeat(" ", 63-(10+len(text))%64) + "\n" // the data starts at a multiple of 64
	header = binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text)))
	return append(header, text...), t.Bytes(), nil
}
