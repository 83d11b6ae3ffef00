// Checks arguments against the WIT's types. Left to itself, jco ignores unknown fields and takes "false" for true.
//
// An error never quotes a value, since any of them may be a secret in the wrong place.
import { isUint8Array } from "node:util/types";

/**
 * @typedef {Record<string, Type>} Fields
 * @typedef {{kind: "bool" | "string" | "bytes" | keyof typeof RANGES}
 *   | {kind: "option" | "list", of: Type}
 *   | {kind: "tuple", parts: Type[]}
 *   | {kind: "enum", cases: string[]}
 *   | {kind: "record", fields: Fields}} Type
 */

const RANGES = {
  u8: [0, 2 ** 8 - 1],
  u16: [0, 2 ** 16 - 1],
  u32: [0, 2 ** 32 - 1],
  u64: [0, 2n ** 64n - 1n],
  s32: [-(2 ** 31), 2 ** 31 - 1],
};

/** Keys, signatures and tokens are longer than this, or have other characters. */
const SAFE_TO_QUOTE = /^[\w-]{1,31}$/;

/**
 * @param {string} name The function's.
 * @param {Fields} parameters
 * @param {unknown[]} values
 */
export function checkArguments(name, parameters, values) {
  const expected = Object.entries(parameters);
  if (values.slice(expected.length).some((extra) => extra !== undefined)) {
    throw new TypeError(`${name}(${Object.keys(parameters).join(", ")}) was given too many arguments`);
  }
  expected.forEach(([parameter, type], index) => check(`${name}: ${parameter}`, type, values[index]));
}

/**
 * @param {string} place
 * @param {Type} type
 * @param {any} value
 */
function check(place, type, value) {
  /** @type {(fits: boolean, wanted: string) => void} */
  const expect = (fits, wanted) => {
    if (!fits) throw new TypeError(`${place} must be ${wanted}, not ${describe(value)}`);
  };
  switch (type.kind) {
    case "option":
      if (value !== undefined && value !== null) check(place, type.of, value);
      return;
    case "bool":
      return expect(typeof value === "boolean", "true or false");
    case "string":
      expect(typeof value === "string", "a string");
      if (!value.isWellFormed()) throw new TypeError(`${place} has half a surrogate pair, which UTF-8 cannot hold`);
      return;
    case "bytes":
      return expect(isUint8Array(value), "a Uint8Array");
    case "enum":
      if (!type.cases.includes(value)) throw new TypeError(`${place} must be one of "${type.cases.join('", "')}"`);
      return;
    case "list":
      expect(Array.isArray(value), "an array");
      for (const [index, item] of value.entries()) check(`${place}[${index}]`, type.of, item);
      return;
    case "tuple":
      expect(Array.isArray(value), "an array");
      if (value.length !== type.parts.length) throw new TypeError(`${place} must have ${type.parts.length} items`);
      return type.parts.forEach((part, index) => check(`${place}[${index}]`, part, value[index]));
    case "record":
      // A Map or a promise has no fields, and so would pass for a record with every default.
      expect(classOf(value) === "Object", "an object");
      return checkRecord(place, type.fields, value);
    default: {
      const [least, most] = RANGES[type.kind];
      expect(typeof value === "number" || (typeof value === "bigint" && type.kind === "u64"), "a number");
      const whole = typeof value === "bigint" || Number.isSafeInteger(value);
      if (!whole || value < least || value > most) {
        throw new RangeError(`${place} must be a whole number from ${least} to ${most}`);
      }
    }
  }
}

/**
 * @param {string} place
 * @param {Fields} fields
 * @param {Record<string, unknown>} record
 */
function checkRecord(place, fields, record) {
  for (const name in record) {
    if (Object.hasOwn(fields, name)) continue;
    const unknown = SAFE_TO_QUOTE.test(name) ? `no option "${name}"` : "an unknown option, which may be a secret";
    throw new TypeError(`${place} has ${unknown}; its options are ${Object.keys(fields).join(", ")}`);
  }
  for (const name in fields) check(`${place}.${name}`, fields[name], record[name]);
}

/** @param {unknown} value */
function classOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** @param {unknown} value */
function describe(value) {
  if (value === undefined || value === null) return String(value);
  const name = typeof value === "object" ? classOf(value) : typeof value;
  return `${/^[AEIO]/.test(name) ? "an" : "a"} ${name}`;
}
