// For all the repository's JavaScript. `make lint` runs eslint from the root, so patterns start there.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "dist/", ".venv/", "**/generated/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { ignores: ["examples/worker/{connect,fetch,tour,worker}.js"], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ["examples/worker/{connect,fetch,tour,worker}.js"], languageOptions: { globals: globals.serviceworker } },
];
