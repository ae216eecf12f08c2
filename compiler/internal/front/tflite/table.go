package tflite

import (
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// A table is one of the file's records, whose fields go by their numbers in TensorFlow Lite's schema. The zero table
// has no fields. Reading past the file's end is left to Go's bounds checks, which ops.Catch turns into errors.
type table struct {
	flatbuffers.Table
	budget *int // of elements that may still be read, since any number of records can point to one long list
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) has(field int) bool { return t.Bytes != nil && t.Offset(slot(field)) != 0 }

func scalar[T any](t table, field int, get func(flatbuffers.VOffsetT, T) T, otherwise T) T {
	if !t.has(field) {
		return otherwise
	}
	return get(slot(field), otherwise)
}

func (t table) flag(field int) bool { return t.enum(field) != 0 }
func (t table) enum(field int) int  { return int(scalar(t, field, t.GetUint8Slot, 0)) }
func (t table) int(field int) int   { return t.intOr(field, 0) }
func (t table) intOr(field, otherwise int) int {
	return int(scalar(t, field, t.GetInt32Slot, int32(otherwise)))
}
func (t table) long(field int) int      { return int(scalar(t, field, t.GetInt64Slot, 0)) }
func (t table) float(field int) float64 { return float64(scalar(t, field, t.GetFloat32Slot, 0)) }

func (t table) at(offset flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(offset)}, t.budget}
}

func (t table) table(field int) table {
	if !t.has(field) {
		return table{}
	}
	return t.at(t.Pos + flatbuffers.UOffsetT(t.Offset(slot(field))))
}

func (t table) bytes(field int) []byte {
	if !t.has(field) {
		return nil
	}
	return t.ByteVector(t.Pos + flatbuffers.UOffsetT(t.Offset(slot(field))))
}

func (t table) string(field int) string {
	return string(list(t, field, 1, t.GetByte))
}

func list[T any](t table, field, size int, get func(flatbuffers.UOffsetT) T) []T {
	if !t.has(field) {
		return nil
	}
	offset := flatbuffers.UOffsetT(t.Offset(slot(field)))
	start, count := t.Vector(offset), t.VectorLen(offset)
	if *t.budget -= count; *t.budget < 0 || int(start)+count*size > len(t.Bytes) {
		graph.Failf("its lists are longer than the file")
	}
	elements := make([]T, count)
	for i := range elements {
		elements[i] = get(start + flatbuffers.UOffsetT(i*size))
	}
	return elements
}

func (t table) tables(field int) []table { return list(t, field, 4, t.at) }

func (t table) ints(field int) []int {
	return list(t, field, 4, func(at flatbuffers.UOffsetT) int { return int(t.GetInt32(at)) })
}

func (t table) longs(field int) []int {
	return list(t, field, 8, func(at flatbuffers.UOffsetT) int { return int(t.GetInt64(at)) })
}

func (t table) floats(field int) []float64 {
	return list(t, field, 4, func(at flatbuffers.UOffsetT) float64 { return float64(t.GetFloat32(at)) })
}
