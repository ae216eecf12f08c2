// Times a folder for WebAssembly and onnxruntime-web in turns, on one thread. webassembly.py gives the job as JSON.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const job = JSON.parse(process.argv[2]);
const ort = await import(pathToFileURL(`${job.peer}/dist/ort.node.min.mjs`));
ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create(readFileSync(job.model));
const model = await (await import(pathToFileURL(`${job.folder}/model.mjs`))).load();

const data = new Float32Array(new Uint8Array(readFileSync(job.input)).buffer);
const runs = [
  () => model.run({ [job.name]: { data, dims: job.dims } }),
  () => session.run({ [job.name]: new ort.Tensor("float32", data, job.dims) }),
];
Object.values(await runs[0]()).forEach((output, i) => writeFileSync(`${job.folder}/output${i}`, output.data));

// The engine replaces its first code by better code only after some runs.
async function typicalTime(run, milliseconds) {
  const times = [];
  for (const end = performance.now() + milliseconds; times.length < 2 || performance.now() < end; ) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[(times.length - 1) >> 1];
}
for (const run of runs) await typicalTime(run, 1000);
const times = [[], []];
for (let round = 0; round < job.rounds; round++) {
  for (const side of round % 2 ? [1, 0] : [0, 1]) times[side].push(await typicalTime(runs[side], 150));
}
console.log(JSON.stringify(times));
