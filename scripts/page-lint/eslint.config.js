import js from "@eslint/js";

// The page's scripts share one scope. The type checker sees them together, and checks their names.
export default [
  js.configs.recommended,
  {
    languageOptions: { sourceType: "script" },
    rules: {
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      eqeqeq: "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        { property: "innerHTML", message: "Names from a target must stay text." },
      ],
    },
  },
];
