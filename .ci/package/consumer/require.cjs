/** Every entry point gives `require` the very things that it gives `import`. */
const assert = require('node:assert/strict');

for (const entry of Object.keys(require('dogear/package.json').exports)) {
  const name = `dogear${entry.slice(1)}`;
  if (name.endsWith('.json')) continue;
  const required = { ...require(name) };
  assert.notDeepEqual(required, {});
  import(name).then((imported) => assert.deepEqual({ ...imported }, required));
}
