package glow

import "strings"

// Refused gives the reason for each of Glow's flags that a tool may lack.
func Refused() map[string]string {
	refused := map[string]string{}
	for reason, flags := range map[string]string{
		"the backends are CPU and Interpreter": `
			opencl habana nnpi platform device opencl-profile opencl-specialize-convolution opencl-program-cache-dir
			load-backend-specific-opts enable-DRT enable-P2P`,
		"nnc writes C, not LLVM's IR; 'nnc MODEL -o DIR' keeps the sources, and -cc chooses their compiler": `
			dump-llvm-ir dump-llvm-asm llvm-compiler llvm-opt llvm-compiler-opt llvm-save-asm dump-jit-symbol-info`,
		"the object has the target's default ABI and code model, and holds nothing else": `
			mabi code-model bundle-code-model bundle-objects`,
		"use 'nnc check', 'nnc debug' or -trace to look inside a run": `
			instrument-debug instrument-debug-dir instrument-debug-format instrument-debug-only instrument-ir
			instrument-ir-only llvm-code-debug-trace-instrumentation llvm-debug-trace-print-function-name
			llvm-detect-read-write-start-address llvm-detect-read-write-end-address`,
		"use -dump or 'nnc explain' to follow the compiler": `
			verbose compilation-log verbose-compilation debug-glow debug-glow-only`,
		"the tools use one device; the Go package compiler/host has several": `
			num-devices run-all-inputs-on-all-devices cpu-memory interpreter-memory load-device-configs
			device_init_timeout_ms log-partition dump-partition partitioner_enable_load_balance`,
		"the advisor decides that for each call; see -advisor and -objective": "jit-specialize",
		"it tunes a pass of Glow's own": `
			optimize-ir const-fold-ops const-dedup-size reuse-activation-memory-allocations scheduler
			pseudo-random-seed`,
		"profiles are keyed by the model's own tensors, so lowering does not affect them": `
			do-not-lower-nodes-for-profiling`,
		"weights are quantised over their whole range": "calibrate-constants",
		"inputs and outputs keep the model's types":    "convert-placeholders convert-inout-to-fp16",
		"TFLite's custom operators are not supported":  "tflite-mfcc-sample-rate tflite-enable-custom-operator",
		"list .npy files with -input-image-list-file":  "input-tensor-list-file",
		"use -iterations and -warmup, or 'nnc bench'": `
			pool-size preload-all-images repeat-single-batch-count excluded-first-warmup-runs`,
		"a trace has every level":                       "trace-level",
		"image-classifier and 'nnc bench' time a model": "time iterations",
		"model-compiler and image-classifier write a bundle": `
			emit-bundle network-name main-entry-name bundle-api bundle-api-verbose relocation-model`,
	} {
		for flag := range strings.FieldsSeq(flags) {
			refused[flag] = reason
		}
	}
	return refused
}
