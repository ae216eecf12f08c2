package main

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/nnc/nnc/cmd/internal/flags/shapeflags"
	"github.com/nnc/nnc/cmd/internal/tensorfile"
	"github.com/nnc/nnc/compiler"
)

func message(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func text(field protowire.Number, value string) []byte { return message(field, []byte(value)) }

func number(field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
}

// unaryModel is an ONNX file of one node, from float32[batch,3] to the same.
func unaryModel(op, input, output string) []byte {
	shape := message(2, message(1, text(2, "batch")), message(1, number(1, 3)))
	typ := message(2, message(1, number(1, 1), shape))
	node := message(1, text(1, input), text(2, output), text(3, input+output), text(4, op))
	graph := message(7, node, text(2, "g"), message(11, text(1, input), typ), message(12, text(1, output), typ))
	return slices.Concat(number(1, 8), graph, message(8, number(2, 17)))
}

func init() {
	// mkmodel FILE OP INPUT OUTPUT
	scriptCommands["mkmodel"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), unaryModel(args[1], args[2], args[3]), 0o644))
	}
	// mkexternal FILE WEIGHTS writes a model whose one weight is the first four bytes of another file.
	scriptCommands["mkexternal"] = func(ts *testscript.TestScript, _ bool, args []string) {
		location := message(13, text(1, "location"), text(2, args[1]))
		weight := message(5, number(1, 1), number(2, 1), text(8, "w"), location, number(14, 1))
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), append(unaryModel("Relu", "x", "y"), message(7, weight)...), 0o644))
	}
	// mkarray FILE.npy|FILE.pb DTYPE SHAPE VALUE...
	scriptCommands["mkarray"] = func(ts *testscript.TestScript, _ bool, args []string) {
		_, shape, err := shapeflags.ParseExtents(args[2])
		ts.Check(err)
		t, err := compiler.NewRawTensor(compiler.DType(args[1]), shape, nil)
		ts.Check(err)
		for i, arg := range args[3:] {
			value, err := strconv.ParseFloat(arg, 64)
			ts.Check(err)
			t.SetFloat(i, value)
		}
		if strings.HasSuffix(args[0], ".npy") {
			ts.Check(tensorfile.WriteNPY(ts.MkAbs(args[0]), tensorfile.Array{Tensor: t}))
			return
		}
		data, err := compiler.EncodeTensor("", t)
		ts.Check(err)
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o644))
	}
	// halve FILE cuts it short.
	scriptCommands["halve"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(len(ts.ReadFile(args[0]))/2)))
	}
}
