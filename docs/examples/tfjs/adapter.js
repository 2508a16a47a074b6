// A `cmd:` target that runs graphs in TensorFlow.js.
//
//   npm install --prefix docs/examples/tfjs
//   shapesmith check 'cmd:node docs/examples/tfjs/adapter.js'

const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");
const protobuf = require("protobufjs");
const tf = require("@tensorflow/tfjs-core");
const { loadGraphModelSync } = require("@tensorflow/tfjs-converter");
require("@tensorflow/tfjs-backend-cpu");

const HANDSHAKE = {
  protocol: 1,
  name: "tfjs",
  version: tf.version_core,
  runs: true,
  ops: `AddV2 AvgPool BiasAdd ConcatV2 Conv2D DepthwiseConv2dNative MatMul MaxPool Mean MirrorPad Mul Pad Relu
        Reshape ResizeBilinear Sigmoid Softmax StridedSlice Sub Transpose`.split(/\s+/),
  // Its converter would have had TensorFlow check the graph, and fill in the attributes that are left out.
  without: ["invalid", "default-attrs", "huge", "int64-index", "non-float32"],
};

const GraphDef = protobuf.loadSync(path.join(__dirname, "graph.proto")).lookupType("GraphDef");
const ARRAYS = { float32: Float32Array, int32: Int32Array, bool: Uint8Array };
const CONST_DTYPES = { 1: "float32", 3: "int32" };

class Unsupported extends Error {}

// ---- From a GraphDef to what TensorFlow.js loads: its JSON form, and the Consts' values apart.

function load(file) {
  const graph = GraphDef.decode(fs.readFileSync(file));
  graph.versions ??= {};
  const weights = graph.node.filter((node) => node.op === "Const").map(readConst);
  const artifacts = {
    modelTopology: GraphDef.toObject(graph, { longs: Number, bytes: String, arrays: true, defaults: true }),
    weightSpecs: weights.map(({ name, shape, dtype }) => ({ name, shape, dtype })),
    weightData: new Uint8Array(Buffer.concat(weights.map(({ bytes }) => bytes))).buffer,
  };
  return loadGraphModelSync(tf.io.fromMemorySync(artifacts));
}

function readConst({ name, attr }) {
  const { tensor } = attr.value;
  const dtype = CONST_DTYPES[tensor.dtype];
  if (!dtype) throw new Unsupported("the adapter reads only Consts of float32 and int32");
  const shape = (tensor.tensorShape?.dim ?? []).map((dim) => Number(dim.size));
  if (tensor.tensorContent.length) return { name, shape, dtype, bytes: tensor.tensorContent };
  // A Const may list fewer values than it has elements. The last one then repeats.
  const listed = dtype === "float32" ? tensor.floatVal : tensor.intVal;
  const values = new ARRAYS[dtype](tf.util.sizeFromShape(shape)).fill(listed.at(-1) ?? 0);
  values.set(listed);
  return { name, shape, dtype, bytes: Buffer.from(values.buffer) };
}

// ---- Feeds and results.

function decode({ dtype, shape, data }) {
  if (!ARRAYS[dtype]) throw new Unsupported(`TensorFlow.js has no ${dtype}`);
  const bytes = new Uint8Array(Buffer.from(data, "base64")); // a copy, since a Buffer may be unaligned
  return tf.tensor(new ARRAYS[dtype](bytes.buffer), shape, dtype);
}

function encode(tensor) {
  const values = ARRAYS[tensor.dtype].from(tensor.dataSync());
  return { dtype: tensor.dtype, shape: tensor.shape, data: Buffer.from(values.buffer).toString("base64") };
}

// ---- The protocol.

function answer({ graph, outputs, feeds }) {
  const byOutput = (values) => Object.fromEntries(outputs.map((name, index) => [name, values[index]]));
  // TensorFlow.js has no static shapes. It is judged by its runs.
  if (!feeds) return { tensors: byOutput(outputs.map(() => ({ shape: null }))) };
  const model = load(graph);
  try {
    const results = tf.tidy(() => {
      const inputs = Object.entries(feeds).map(([name, feed]) => [name.replace(/:0$/, ""), decode(feed)]);
      return [model.execute(Object.fromEntries(inputs), outputs)].flat().map(encode);
    });
    return { results: byOutput(results) };
  } finally {
    model.dispose();
  }
}

function kindOf(error) {
  if (error instanceof TypeError || error instanceof RangeError) return "error";
  const isLimit = /not (yet )?(support|implement)|supports only|only .*support/i.test(error.message);
  return isLimit || error instanceof Unsupported ? "unsupported" : "rejected";
}

function reply(request) {
  if ("protocol" in request) return HANDSHAKE;
  try {
    return { id: request.id, ...answer(request) };
  } catch (error) {
    return { id: request.id, [kindOf(error)]: error.message };
  }
}

tf.enableProdMode(); // no advice on standard error
readline.createInterface({ input: process.stdin }).on("line", (line) => {
  process.stdout.write(`\n${JSON.stringify(reply(JSON.parse(line)))}\n`);
});
