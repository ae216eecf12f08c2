// Package clang makes stock clang a second compiler for the advisor. LLVM's inliner can ask another
// process for each decision through a pair of pipes, so no custom build of LLVM is needed.
package clang

import (
	"slices"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/savedmodel"
)

// Schemas describes the one decision that clang asks about.
func Schemas() []*features.Schema { return []*features.Schema{inlining} }

var inlining = &features.Schema{
	Kind: "inlining", Version: 2, Signature: savedmodel.LLVMSignature, Choices: []string{"keep", "inline"},
	Shared: append(integers([][2]string{
		{"sroa_savings", "cost that goes if the callee's arguments are split into scalars"},
		{"sroa_losses", "such savings that a use of the argument rules out"},
		{"load_elimination", "loads that become redundant"},
		{"call_penalty", "cost of the calls in the callee"},
		{"call_argument_setup", "cost of passing arguments to those calls"},
		{"load_relative_intrinsic", "cost of llvm.load.relative in the callee"},
		{"lowered_call_arg_setup", "cost of the arguments of operations that become calls"},
		{"indirect_call_penalty", "cost of indirect calls in the callee"},
		{"jump_table_penalty", "cost of switches that become jump tables"},
		{"case_cluster_penalty", "cost of switches with few groups of cases"},
		{"switch_default_dest_penalty", "cost of reachable default cases"},
		{"switch_penalty", "cost of switches that become trees of comparisons"},
		{"unsimplified_common_instructions", "cost of the instructions that stay"},
		{"num_loops", "cost of the callee's loops"},
		{"dead_blocks", "blocks of the callee that this call never reaches"},
		{"simplified_instructions", "instructions that fold away at this site"},
		{"constant_args", "arguments that the cost model finds constant"},
		{"constant_offset_ptr_args", "pointer arguments at a constant offset from their base"},
		{"callsite_cost", "cost of the call itself, negated"},
		{"cold_cc_penalty", "1 if the callee has the cold calling convention"},
		{"last_call_to_static_bonus", "1 if this is the only call to a local function"},
		{"is_multiple_blocks", "1 if the inlined body still branches"},
		{"nested_inlines", "indirect calls that become inlinable"},
		{"nested_inline_cost_estimate", "cost of inlining those"},
		{"threshold", "the cost model's limit for this site"},
		{"callee_basic_block_count", "blocks in the callee"},
		{"callsite_height", "distance of the caller from the leaves of the call graph"},
		{"node_count", "functions defined in the module"},
		{"nr_ctant_params", "arguments that are constants"},
		{"cost_estimate", "the cost model's total for inlining here"},
		{"edge_count", "calls between the module's functions"},
		{"caller_users", "uses of the caller in the module, plus 1 if it is visible outside"},
		{"caller_conditionally_executed_blocks", "blocks of the caller that a condition leads to"},
		{"caller_basic_block_count", "blocks in the caller"},
		{"callee_conditionally_executed_blocks", "blocks of the callee that a condition leads to"},
		{"callee_users", "uses of the callee in the module, plus 1 if it is visible outside"},
		{"is_callee_avail_external", "1 if the callee's body is here only to be inlined"},
		{"is_caller_avail_external", "1 if the caller's body is here only to be inlined"},
	}), siteFeatures.Features()...),
}

// sentByLLVM is how many of the features, from the first, come through the channel.
var sentByLLVM = len(inlining.Shared) - len(siteFeatures)

// calleeFeatures seldom differ between the calls of one function, and seldom agree for two.
var calleeFeatures = []string{
	"call_penalty", "callsite_cost", "callee_conditionally_executed_blocks",
	"nnc_callee_bytes", "nnc_callee_name_length", "nnc_callee_unwind_bytes",
}

func integers(rows [][2]string) []features.Feature {
	list := make([]features.Feature, len(rows))
	for i, row := range rows {
		list[i] = features.Feature{Name: row[0], Type: features.Int64, Meaning: row[1]}
	}
	return list
}

// column returns the position of a feature among a query's shared values, or -1.
func column(name string) int {
	return slices.IndexFunc(inlining.Shared, func(f features.Feature) bool { return f.Name == name })
}
