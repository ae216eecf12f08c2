// The types of model.mjs, a model compiled by nnc.

/** An input or an output. An open extent is its name, and dims is null if even the rank is open. */
export interface Port {
  name: string;
  type: string;
  dims: (number | string)[] | null;
}

/** Dims may be left out where the model has no open extent. */
export interface Input<Elements> {
  data: Elements | readonly (number | bigint | boolean)[];
  dims?: readonly number[];
}

export interface Output<Elements> {
  type: string;
  data: Elements;
  dims: number[];
}

export interface Inputs {
@input_fields}

export interface Outputs {
@output_fields}

export interface Model {
  inputs: Port[];
  outputs: Port[];
  /** Computes on the calling thread. The outputs are the caller's to keep. */
  run(inputs: Inputs): Promise<Outputs>;
  /** Forgets what earlier runs have left, if the model keeps state. */
  resetState(): void;
}

/** A URL, a path in Node, or the file's contents. */
export type Source = string | URL | ArrayBuffer | ArrayBufferView;

export const inputs: Port[];
export const outputs: Port[];
export function load(sources?: { wasm?: Source; weights?: Source }): Promise<Model>;
