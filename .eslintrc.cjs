/** The folders of lib/, each with the folders that it may import. */
const LAYERS = {
  state: [],
  storage: ['state'],
  ranks: ['storage'],
  data: ['state', 'storage'],
  loader: ['state', 'data'],
  checkpoint: ['state', 'storage', 'ranks'],
  jobs: ['state', 'storage', 'data', 'loader', 'ranks', 'checkpoint'],
  tfjs: ['state', 'loader'],
  cluster: [],
  testing: ['state', 'data', 'loader', 'jobs'],
};
const FOLDERS = [...Object.keys(LAYERS), 'cli'];

const ALWAYS = [
  { regex: '^dogear(/|$)', message: 'Inside lib/, import by relative path.' },
  {
    regex: '^@(tensorflow|aws-sdk)/',
    allowTypeImports: true,
    message: 'An optional peer is passed in or loaded on demand.',
  },
];

const NO_IO = {
  regex: '^(node:)?(fs|net|tls|dgram|dns|https?|http2|child_process|cluster|worker_threads)(/|$)',
  message: 'lib/state does no I/O.',
};

function restrict(files, start, allowed, ...more) {
  const banned = FOLDERS.filter((folder) => !allowed.includes(folder));
  const layers = {
    regex: `^${start}(${banned.join('|')})/`,
    message: `${files} may import only these folders: ${allowed.join(', ') || 'none'}.`,
  };
  const patterns = [layers, ...ALWAYS, ...more];
  return { files, rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] } };
}

module.exports = {
  root: true,
  env: { node: true, es2023: true },
  ignorePatterns: ['dist/'],
  parser: '@typescript-eslint/parser',
  extends: ['eslint:recommended', 'plugin:@typescript-eslint/strict'],
  rules: { eqeqeq: 'error', 'no-eval': 'error' },
  overrides: [
    {
      files: ['{lib,examples,bench}/**/*.ts'],
      rules: {
        '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      },
    },
    { files: 'spec/**', rules: { '@typescript-eslint/no-dynamic-delete': 'off' } },
    restrict('lib/*.ts', '\\./', []),
    ...Object.entries(LAYERS).map(([layer, allowed]) =>
      restrict(
        `lib/${layer}/**`,
        '(\\.\\./)+(lib/)?',
        [layer, ...allowed],
        ...(layer === 'state' ? [NO_IO] : []),
      ),
    ),
  ],
};
