import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["assets/*.js"], languageOptions: { globals: globals.browser, sourceType: "script" } },
  { files: ["tests/*.js"], languageOptions: { globals: { ...globals.browser, ...globals.node } } },
];
