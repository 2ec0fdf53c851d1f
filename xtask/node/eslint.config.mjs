// @ts-check
import { createRequire } from "node:module";

// The packages are installed among the peers, and only `require` looks in NODE_PATH.
const require = createRequire(import.meta.url);
const { configs } = require("@eslint/js");
const globals = require("globals");

const PAGE = "sim/src/page/assets/*.js";

export default [
  { ignores: ["**/target/", ".*/"] },
  configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Text stays text: build elements instead.",
        })),
      ],
    },
  },
  { files: [PAGE], languageOptions: { globals: globals.browser } },
  // Browser tests also hold functions that run in the page.
  { ignores: [PAGE], languageOptions: { globals: { ...globals.browser, ...globals.node } } },
];
