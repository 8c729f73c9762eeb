// Runs a WASI program: node run.mjs PROGRAM [FILE...]. It sees only the folders of those files.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { WASI } from "node:wasi";

const [program, ...files] = process.argv.slice(2);
const preopens = Object.fromEntries(files.map((file) => [dirname(file), dirname(file)]));
const wasi = new WASI({ version: "preview1", args: [program, ...files], preopens, returnOnExit: true });
const { instance } = await WebAssembly.instantiate(readFileSync(program), wasi.getImportObject());
process.exitCode = wasi.start(instance);
