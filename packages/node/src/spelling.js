// The component's messages name options and functions as the WIT does, between backticks. This spells them as JavaScript does.

/** Text in double quotes is the user's, and is matched only so that it is passed over. */
const QUOTED_OR_NAME = /"(?:[^"\\]|\\.)*"|`([a-z][a-z\d.-]*)(?:: ([^`]*))?`/g;
const LITERAL = /^(true|false|-?\d+)$/;

/** The fields of results and events that hold text for people. All other text is data. */
const PROSE = new Set(["message", "reason", "warnings"]);

/** @param {string} name */
export function camelCase(name) {
  return name.replace(/[-_](.)/g, (_, first) => first.toUpperCase());
}

/** @param {string} text */
function respellText(text) {
  return text.replace(QUOTED_OR_NAME, (quoted, name, value) => {
    if (name === undefined) return quoted;
    if (name === "root-certificates") return "NODE_EXTRA_CA_CERTS";
    if (value === undefined) return `\`${camelCase(name)}\``;
    return `\`${camelCase(name)}: ${LITERAL.test(value) ? value : JSON.stringify(value)}\``;
  });
}

/**
 * Respells, in place, every error and warning in what a call returned or threw.
 * @param {any} outcome
 */
export function respell(outcome) {
  if (typeof outcome !== "object" || outcome === null || ArrayBuffer.isView(outcome)) return;
  if (outcome instanceof Error) return;
  for (const field in outcome) {
    const value = outcome[field];
    if (PROSE.has(field) && value !== undefined) {
      outcome[field] = Array.isArray(value) ? value.map(respellText) : respellText(value);
    } else if (field === "done" && Array.isArray(value)) {
      outcome.done = value.map(([name, count]) => [camelCase(name), count]);
    } else {
      respell(value);
    }
  }
}
