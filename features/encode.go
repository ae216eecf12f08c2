package features

import (
	"encoding/binary"
	"math"
)

// Encode appends values to buffer as little-endian elements of type t.
func (t Type) Encode(buffer []byte, values Values) []byte {
	size := t.Size()
	for _, v := range values {
		var bits uint64
		switch t {
		case Float32:
			bits = uint64(math.Float32bits(float32(v)))
		case Float64:
			bits = math.Float64bits(v)
		case Uint64:
			bits = math.MaxUint64
			if v < 1<<64 {
				bits = uint64(v)
			}
		default:
			// The largest int64 rounds up to 2^63 on its way to a float64, and must not come back negative.
			bits = math.MaxInt64
			if v < 1<<63 {
				bits = uint64(int64(v))
			}
		}
		var element [8]byte
		binary.LittleEndian.PutUint64(element[:], bits)
		buffer = append(buffer, element[:size]...)
	}
	return buffer
}

// Decode appends to values the little-endian elements of type t that data holds.
func (t Type) Decode(values Values, data []byte) Values {
	size := t.Size()
	for ; size > 0 && len(data) >= size; data = data[size:] {
		var element [8]byte
		copy(element[:], data[:size])
		bits := binary.LittleEndian.Uint64(element[:])
		switch t {
		case Float32:
			values = append(values, float64(math.Float32frombits(uint32(bits))))
		case Float64:
			values = append(values, math.Float64frombits(bits))
		case Int8, Int16, Int32, Int64:
			unused := 64 - 8*size
			values = append(values, float64(int64(bits)<<unused>>unused))
		default:
			values = append(values, float64(bits))
		}
	}
	return values
}
