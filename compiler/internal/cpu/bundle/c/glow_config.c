// These are the header's SymbolTableEntry and BundleConfig.
static const struct symbol {
  const char *name;
  uint64_t offset, size;
  char kind;
} symbols[] = {
@symbols};

const struct {
  uint64_t constant_bytes, mutable_bytes, activation_bytes, alignment, symbol_count;
  const struct symbol *symbols;
} nnc_bundle_config = {
    @constant_bytes, @mutable_bytes, @activation_bytes, @alignment, sizeof symbols / sizeof *symbols, symbols,
};
