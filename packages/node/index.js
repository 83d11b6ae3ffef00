import { checkArguments } from "./src/check.js";
import { openConnection } from "./src/closing.js";
import { connectInNewInstance, signatures } from "./src/instance.js";

export { isStorageError } from "./src/errors.js";

/** @type {import("./src/check.js").Type} */
const SANDBOX = {
  kind: "record",
  fields: { directories: { kind: "option", of: { kind: "list", of: { kind: "string" } } } },
};

/** @type {typeof import("azconn").connect} */
export function connect(config, sandbox = {}, ...extra) {
  checkArguments("connect", { ...signatures.connect, sandbox: SANDBOX }, [config, sandbox, ...extra]);
  const open = () => connectInNewInstance(config, sandbox.directories ?? []);
  return openConnection(open, config.deleteObjectsWhenFinished ?? false);
}
