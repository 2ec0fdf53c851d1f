// @ts-check
import { createRequire } from "node:module";

// The packages are installed among the peers, and only `require` looks in NODE_PATH.
const require = createRequire(import.meta.url);
const { configs } = require("@eslint/js");
const { default: css } = require("@eslint/css");
const globals = require("globals");

const SCRIPTS = ["**/*.{js,cjs,mjs}"];
const PAGES = ["**/assets/*.js"];

export default [
  { ignores: ["**/target/", ".*/"] },
  {
    files: ["**/*.css"],
    plugins: { css },
    language: "css/css",
    rules: {
      ...css.configs.recommended.rules,
      // A page's sheets share the variables that one of them declares.
      "css/no-invalid-properties": ["error", { allowUnknownVariables: true }],
      // Where these are missing, a control only looks plainer.
      "css/use-baseline": [
        "error",
        {
          available: "newly",
          allowProperties: ["accent-color", "field-sizing", "resize"],
          allowSelectors: ["marker"],
        },
      ],
    },
  },
  { files: SCRIPTS, ...configs.recommended },
  {
    files: SCRIPTS,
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
  { files: PAGES, languageOptions: { globals: globals.browser } },
  // Browser tests also hold functions that run in the page.
  {
    files: SCRIPTS,
    ignores: PAGES,
    languageOptions: { globals: { ...globals.browser, ...globals.node } },
  },
];
