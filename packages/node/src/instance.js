// An instance of the component, whose functions check what goes in and respell what comes out.
import { readFileSync } from "node:fs";
import { WASIShim } from "@bytecodealliance/preview2-shim/instantiation";
import { instantiate } from "../generated/azconn.js";
import { checkArguments } from "./check.js";
import { createFilesystem } from "./files.js";
import { http } from "./http.js";
import { renewBetweenCalls } from "./leases.js";
import { respell } from "./spelling.js";

/** @import { Fields } from "./check.js" */

/** @param {string} name */
function readGenerated(name) {
  return readFileSync(new URL(`../generated/${name}`, import.meta.url));
}

/** @type {{connect: Fields, resources: Record<string, Record<string, Fields>>}} */
export const signatures = JSON.parse(readGenerated("signatures.json").toString());

/** @type {Record<string, WebAssembly.Module>} */
const compiled = {};

/** @type {WeakMap<object, object>} Keeps a connection from being collected, and so closed, while what it opened is in use. */
const openedBy = new WeakMap();

/**
 * @param {import("azconn").Config} config Already checked.
 * @param {string[]} directories
 * @returns {import("azconn").Connection}
 */
export function connectInNewInstance(config, directories) {
  // The shim's types are those of another patch release of WASI.
  const parts = /** @type {any} */ ({ filesystem: createFilesystem(directories), http });
  const wasi = /** @type {any} */ (new WASIShim({ ...parts, sandbox: { env: {}, args: [] } }).getImportObject());
  const coreModule = (/** @type {string} */ name) => (compiled[name] ??= new WebAssembly.Module(readGenerated(name)));
  const connector = /** @type {any} */ (instantiate(coreModule, wasi).connector);

  for (const [resource, methods] of Object.entries(signatures.resources)) {
    const { prototype } = connector[resource];
    for (const [name, parameters] of Object.entries(methods)) {
      const method = prototype[name];
      prototype[name] = function (/** @type {unknown[]} */ ...values) {
        checkArguments(name, parameters, values);
        const result = respelling(() => method.apply(this, values));
        if (result?.[Symbol.dispose]) openedBy.set(result, this);
        if (result instanceof connector.Reader) renewBetweenCalls(result);
        return result;
      };
    }
  }
  return respelling(() => connector.connect(config));
}

/** @param {() => any} call */
function respelling(call) {
  try {
    const result = call();
    respell(result);
    return result;
  } catch (thrown) {
    respell(thrown);
    throw thrown;
  }
}
