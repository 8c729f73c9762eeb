// Runs a WASI program: node run.mjs PROGRAM [FILE...]. It sees only the folders of those files.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { setFlagsFromString } from "node:v8";
import { WASI } from "node:wasi";

// With these calls on, Node 20 sometimes crashes in a program whose memory has grown, whoever compiled it.
setFlagsFromString("--no-turbo-fast-api-calls");

const [program, ...files] = process.argv.slice(2);
const preopens = Object.fromEntries(files.map((file) => [dirname(file), dirname(file)]));
const wasi = new WASI({ version: "preview1", args: [program, ...files], preopens, returnOnExit: true });
const { instance } = await WebAssembly.instantiate(readFileSync(program), wasi.getImportObject());
process.exitCode = wasi.start(instance);
