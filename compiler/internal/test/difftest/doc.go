// Package difftest holds the compiler to the interpreter on random graphs, under a random advisor and the C
// sanitizers. It has only tests. NNC_EXHAUSTIVE=1 has them compile a few hundred graphs. To search further:
//
//	go test ./compiler/internal/test/difftest -timeout 0 -first 100 -seeds 50 -run Compiled/conv
//
// The flags -cc, -target, -wide, -emulator and -sanitize vary how the code is built and run.
package difftest
