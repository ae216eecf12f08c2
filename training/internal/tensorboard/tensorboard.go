// Package tensorboard encodes scalars as TensorFlow's event files hold them.
package tensorboard

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// FileName is a name by which TensorBoard knows an event file.
const FileName = "events.out.tfevents.0.nnc"

// Field numbers of tensorflow.Event, Summary and Summary.Value.
const (
	eventTime, eventStep, eventVersion, eventSummary = 1, 2, 3, 5
	summaryValue                                     = 1
	valueTag, valueNumber                            = 1, 2
)

// Header returns the record that begins a file.
func Header() []byte {
	return appendRecord(nil, appendBytes(nil, eventVersion, []byte("brain.Event:2")))
}

// AppendScalars adds one step's figures to the contents of a file.
func AppendScalars(file []byte, when time.Time, step int, figures map[string]float64) []byte {
	var summary []byte
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		value := protowire.AppendTag(appendBytes(nil, valueTag, []byte(name)), valueNumber, protowire.Fixed32Type)
		bits := math.Float32bits(float32(figures[name]))
		summary = appendBytes(summary, summaryValue, protowire.AppendFixed32(value, bits))
	}
	event := protowire.AppendTag(nil, eventTime, protowire.Fixed64Type)
	event = protowire.AppendFixed64(event, math.Float64bits(float64(when.UnixMicro())/1e6))
	event = protowire.AppendVarint(protowire.AppendTag(event, eventStep, protowire.VarintType), uint64(step))
	return appendRecord(file, appendBytes(event, eventSummary, summary))
}

func appendBytes(message []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, field, protowire.BytesType), value)
}

func appendRecord(file, record []byte) []byte {
	for _, part := range [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(record))), record} {
		sum := crc32.Checksum(part, crc32.MakeTable(crc32.Castagnoli))
		file = binary.LittleEndian.AppendUint32(append(file, part...), (sum>>15|sum<<17)+0xa282ead8)
	}
	return file
}
