// Runs one graph for ort_web.py. A request is its length, JSON, and the bytes of its tensors.
const fs = require("fs");
const path = require("path");
const ort = require("onnxruntime-web");

const REPLIES = Number(process.argv[2]);
const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int8: Int8Array,
  uint8: Uint8Array,
  bool: Uint8Array,
};

function read(size) {
  const bytes = new Uint8Array(size);
  for (let done = 0; done < size; ) {
    const count = fs.readSync(0, bytes, done, size - done);
    if (!count) process.exit(0);
    done += count;
  }
  return bytes;
}

function write(bytes) {
  for (let done = 0; done < bytes.length; ) done += fs.writeSync(REPLIES, bytes, done);
}

function tensor({ type, shape, strings }, bytes) {
  if (strings) return new ort.Tensor(type, strings, shape);
  if (!ARRAYS[type]) throw new Error(`unsupported tensor type: ${type}`);
  return new ort.Tensor(type, new ARRAYS[type](bytes.buffer), shape);
}

function open({ model, weights }) {
  const externalData = weights.map((name) => ({
    path: name,
    data: fs.readFileSync(path.join(path.dirname(model), name)),
  }));
  return ort.InferenceSession.create(fs.readFileSync(model), { externalData, executionProviders: ["wasm"] });
}

function described({ type, dims, data }) {
  return type === "string" ? { type, shape: dims, strings: data } : { type, shape: dims, size: data.byteLength };
}

async function serve() {
  ort.env.wasm.numThreads = 1;
  let session;
  for (;;) {
    const request = JSON.parse(Buffer.from(read(Number(new BigUint64Array(read(8).buffer)[0]))));
    const contents = (request.feeds ?? []).map((feed) => read(feed.size ?? 0));
    let outputs = [];
    let reply;
    try {
      if (request.model) session = await open(request);
      else {
        const feeds = request.feeds.map((feed, at) => [feed.name, tensor(feed, contents[at])]);
        const results = await session.run(Object.fromEntries(feeds));
        outputs = session.outputNames.map((name) => results[name]);
      }
      reply = { outputs: outputs.map(described) };
    } catch (error) {
      outputs = [];
      reply = { error: error?.message ?? `an exception without a message (${error})` };
    }
    write(Buffer.from(JSON.stringify(reply) + "\n"));
    for (const { type, data } of outputs) {
      if (type !== "string") write(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
    }
  }
}

serve();
