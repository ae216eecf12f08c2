// Package conformance runs the backend tests of an installed onnx package, on the interpreter and on the C backend.
// It has only tests. NNC_ONNX_TESTS names the package's folder backend/test/data, and -run picks cases:
//
//	go test ./compiler/internal/test/conformance -run 'Backend/interpreter/node/test_conv'
//
// The C backend runs a sample of the cases unless NNC_EXHAUSTIVE=1, both as they are and with their inputs' extents
// open. The flag -open sets the size of the second sample.
// Every case that does not pass is listed with its reason in testdata/failures.yaml.
package conformance
