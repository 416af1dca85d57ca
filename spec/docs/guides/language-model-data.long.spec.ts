import { cpSync } from 'node:fs';
import { expect, it } from 'vitest';
import { openGuide } from '../guide.js';
import { killAt } from './kill-at.js';

function withCorpora() {
  const guide = openGuide('language-model-data');
  const write = (path, textOf) => {
    const rows = Array.from({ length: 500 }, (_, n) => ({ text: textOf(n).repeat(20) }));
    guide.write(path, rows.map((row) => JSON.stringify(row)).join('\n'));
  };
  write('web/a.jsonl', (n) => `Page ${n} says that <|endoftext|> ends a text. `);
  write('code/a.jsonl', (n) => `const x${n} = ${n * n};\n`);
  return guide;
}

it('the guide to language-model data gives the same tokens through a change of mix and a kill', async () => {
  const [calm, stopped] = [withCorpora(), withCorpora()];
  await calm.node(['pretrain.mjs', '5', '3', '1']);
  cpSync(calm.path('checkpoints'), stopped.path('checkpoints'), { recursive: true });

  const changed = ['pretrain.mjs', '30', '1', '3'];
  const [whole, killed] = await Promise.all([
    calm.node(changed),
    stopped.node(...killAt(/^Step 9:/, changed)),
  ]);
  const resumed = await stopped.node(changed);

  expect(whole.stdout).toMatch(/^Step 6: .*Step 30: \d+\n$/s);
  expect(new Set(whole.stdout.match(/\d+$/gm)).size).toBe(25);
  expect(killed.stdout + resumed.stdout).toBe(whole.stdout);
  expect(whole.stderr).toContain('MIX_CHANGED');
});
