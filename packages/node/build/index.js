// Fills generated/: dist/azconn.wasm transpiled, its TypeScript types, and the signatures that calls are checked against.
import { readFile, rm, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { transpile, writeFiles } from "@bytecodealliance/jco-transpile";
import { readSignatures } from "./wit.js";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const signatures = readSignatures(await readFile("../../wit/storage.wit", "utf8"));
const options = { outDir: "generated", instantiation: /** @type {const} */ ("sync"), perfSyncFastPath: true };
const { files } = await transpile("../../dist/azconn.wasm", options);
await rm("generated", { recursive: true, force: true });
await writeFiles(files);
await writeFile("generated/signatures.json", JSON.stringify(signatures));
