// Reads the parameter types of the connector's functions from the WIT. jco's own types cannot tell a u32 from an s32.
import { camelCase } from "../src/spelling.js";

/** @import { Fields, Type } from "../src/check.js" */

const PRIMITIVES = ["bool", "string", "u8", "u16", "u32", "u64", "s32"];

/**
 * Throws on a type that it does not know, so that no parameter goes unchecked.
 * @param {string} source
 * @returns {{connect: Fields, resources: Record<string, Record<string, Fields>>}}
 */
export function readSignatures(source) {
  // Without comments, and without the % that lets a keyword be a name.
  const wit = source.replace(/\/\/.*|%/g, "");

  /** @type {(pattern: string) => string | undefined} */
  const find = (pattern) => new RegExp(pattern).exec(wit)?.[1];

  /** @type {(text: string) => Fields} */
  function readFields(text) {
    const pairs = splitAtCommas(text).map((field) => field.split(":").map((part) => part.trim()));
    return Object.fromEntries(pairs.map(([name, type]) => [camelCase(name), readType(type)]));
  }

  /** @type {(text: string) => Type} */
  function readType(text) {
    if (PRIMITIVES.includes(text)) return /** @type {Type} */ ({ kind: text });
    if (text === "list<u8>") return { kind: "bytes" };
    const [, kind, inner] = /^(option|list|tuple)<(.*)>$/s.exec(text) ?? [];
    if (kind === "option" || kind === "list") return { kind, of: readType(inner) };
    if (kind === "tuple") return { kind, parts: splitAtCommas(inner).map(readType) };

    const alias = find(`\\btype ${text} = (.*);`);
    if (alias) return readType(alias);
    const cases = find(`\\benum ${text} \\{([^}]*)\\}`);
    if (cases) return { kind: "enum", cases: splitAtCommas(cases) };
    const fields = find(`\\brecord ${text} \\{([^}]*)\\}`);
    if (fields) return { kind: "record", fields: readFields(fields) };
    throw new Error(`arguments of the WIT's type ${text} cannot be checked; add it to build/wit.js and src/check.js`);
  }

  /** @type {(text: string) => Record<string, Fields>} */
  function readFunctions(text) {
    const functions = [...text.matchAll(/([\w-]+): func\(([^)]*)\)/g)];
    return Object.fromEntries(functions.map(([, name, parameters]) => [camelCase(name), readFields(parameters)]));
  }

  const resources = [...wit.matchAll(/\bresource ([\w-]+) \{([^}]*)\}/g)];
  return {
    connect: readFunctions(find("\\b(connect: func.*)") ?? "").connect,
    // jco gives each resource a class, in Pascal case.
    resources: Object.fromEntries(resources.map(([, name, body]) => [camelCase(`-${name}`), readFunctions(body)])),
  };
}

/**
 * Splits at the commas that are outside `<…>`.
 * @param {string} text
 */
function splitAtCommas(text) {
  const parts = [""];
  let depth = 0;
  for (const character of text) {
    if (character === "<") depth++;
    if (character === ">") depth--;
    if (character === "," && depth === 0) parts.push("");
    else parts[parts.length - 1] += character;
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}
