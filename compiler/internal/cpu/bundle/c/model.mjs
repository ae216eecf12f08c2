// A model compiled by nnc. It needs model.wasm and model.weights, which it looks for beside itself.
export const inputs = @inputs;
export const outputs = @outputs;
const weightBytes = @weight_bytes;

// By ONNX's numbers. Half floats are their bits.
const types = {
  1: ["float32", Float32Array], 2: ["uint8", Uint8Array], 3: ["int8", Int8Array], 4: ["uint16", Uint16Array],
  5: ["int16", Int16Array], 6: ["int32", Int32Array], 7: ["int64", BigInt64Array], 9: ["bool", Uint8Array],
  10: ["float16", Uint16Array], 11: ["float64", Float64Array], 12: ["uint32", Uint32Array],
  13: ["uint64", BigUint64Array], 16: ["bfloat16", Uint16Array],
};
const TENSOR_WORDS = 5; // an nnc_tensor: its type, rank, dims, data and bytes
const NO_PLAN = 1;

async function read(source, name) {
  source ??= new URL(name, import.meta.url);
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  if (globalThis.process?.versions?.node && !/^https?:/.test(source)) {
    const files = "node:fs/promises"; // in a variable, so that bundlers leave it alone
    const { readFile } = await import(/* webpackIgnore: true */ /* @vite-ignore */ files);
    return readFile(/^file:/.test(source) ? new URL(source) : source);
  }
  const response = await fetch(source);
  if (!response.ok) throw new Error(`cannot fetch ${source}: ${response.status} ${response.statusText}`);
  return new Uint8Array(await response.arrayBuffer());
}

function checked(port, given) {
  if (!given?.data) throw new TypeError(`input "${port.name}" is missing: give it as {data, dims}`);
  const [code, [, Elements]] = Object.entries(types).find(([, [name]]) => name === port.type);
  let { data, dims = port.dims } = given;
  if (Array.isArray(data)) data = Elements.from(data, Elements.name.startsWith("Big") ? BigInt : Number);
  const kind = data[Symbol.toStringTag]?.replace("Clamped", "");
  if (kind !== Elements.name) throw new TypeError(`input "${port.name}" takes a ${Elements.name}, not a ${kind}`);
  const fits = (extent, axis) => Number.isSafeInteger(extent) && extent >= 0 &&
    (typeof port.dims?.[axis] !== "number" || port.dims[axis] === extent);
  if (!dims || (port.dims && dims.length !== port.dims.length) || !dims.every(fits)) {
    throw new RangeError(`input "${port.name}" takes dims [${port.dims ?? "any"}], not [${dims}]`);
  }
  if (dims.reduce((count, extent) => count * extent, 1) !== data.length) {
    throw new RangeError(`input "${port.name}" has ${data.length} elements, which is not what dims [${dims}] hold`);
  }
  return { code: Number(code), dims, bytes: new Uint8Array(data.buffer, data.byteOffset, data.byteLength) };
}

export async function load(sources = {}) {
  let c; // the module's exports
  const view = (Elements, address, count) => new Elements(c.memory.buffer, address >>> 0, count);
  const getentropy = (address, bytes) => (crypto.getRandomValues(view(Uint8Array, address, bytes)), 0);
  const instantiate = (code) => WebAssembly.instantiate(code, { nnc: { getentropy } });
  const compiling = read(sources.wasm, "model.wasm").then(instantiate);
  const [{ instance }, stored] = await Promise.all([compiling, read(sources.weights, "model.weights")]);
  c = instance.exports;
  c._initialize();

  const allocate = (bytes) => {
    const address = bytes < 2 ** 32 - 64 ? c.aligned_alloc(64, bytes + 64 - (bytes % 64)) >>> 0 : 0;
    if (!address) throw new RangeError(`the model cannot get ${bytes} more bytes of memory`);
    return address;
  };
  const explain = (status) => {
    const text = view(Uint8Array, c.model_status_text(status));
    return new TextDecoder().decode(text.subarray(0, text.indexOf(0)));
  };
  const weights = allocate(weightBytes);
  view(Uint8Array, weights, weightBytes).set(stored.subarray(0, weightBytes));
  if (stored.length !== weightBytes || c.model_check_weights(weights)) {
    throw new Error("model.weights is damaged or cut short, or belongs to another model.wasm");
  }
  const count = inputs.length + outputs.length;
  const tensors = allocate(4 * (TENSOR_WORDS * count + 2));
  const tensor = (i) => view(Uint32Array, tensors + 4 * TENSOR_WORDS * i, TENSOR_WORDS);
  const arena = tensors + 4 * TENSOR_WORDS * count;
  view(Uint32Array, arena, 2).fill(0);

  async function run(feeds) {
    const unknown = Object.keys(feeds).find((name) => !inputs.some((port) => port.name === name));
    if (unknown !== undefined) {
      throw new TypeError(`the model has no input "${unknown}"; it has ${inputs.map((port) => `"${port.name}"`)}`);
    }
    const given = inputs.map((port) => checked(port, feeds[port.name]));
    const blocks = [];
    try {
      given.forEach(({ code, dims, bytes }, i) => {
        const [shape, data] = [8 * dims.length, bytes.length].map((size) => blocks[blocks.push(allocate(size)) - 1]);
        view(BigInt64Array, shape, dims.length).set(dims.map(BigInt));
        view(Uint8Array, data, bytes.length).set(bytes);
        tensor(i).set([code, dims.length, shape, data, bytes.length]);
      });
      const status = c.model_run_growing(weights, arena, 0, tensors, tensors + 4 * TENSOR_WORDS * inputs.length);
      if (status) throw new Error(explain(status) + (status === NO_PLAN ? `; it takes ${@takes}` : ""));
      return Object.fromEntries(outputs.map((port, i) => {
        const [code, rank, shape, data, bytes] = tensor(inputs.length + i);
        const [type, Elements] = types[code];
        blocks.push(data);
        const dims = Array.from(view(BigInt64Array, shape, rank), Number);
        return [port.name, { type, dims, data: view(Elements, data, bytes / Elements.BYTES_PER_ELEMENT).slice() }];
      }));
    } finally {
      blocks.forEach((address) => c.free(address));
    }
  }
  return { inputs, outputs, run, resetState: () => c.model_reset_state() };
}
