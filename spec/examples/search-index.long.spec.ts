import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { toChunks } from '../../examples/search-index/chunks.js';
import { hashWords } from '../../examples/search-index/hashed-words.js';
import { newFolder } from '../folders.js';

/** Speaks the embeddings API, answers in reverse order, and refuses wolves. */
async function startService(asked) {
  const server = createServer(async (request, reply) => {
    const { input } = await json(request);
    if (input.join().includes('Wolves')) return void reply.writeHead(400).end();
    asked.push(...input);
    const data = input.map((text, index) => ({ index, embedding: hashWords(text).slice(0, 400) }));
    reply
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ data: data.reverse() }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/v1`;
}

describe('the search example', () => {
  it('follows edits, deletions and a change of model', { timeout: 180_000 }, async () => {
    const [folder, docs, asked] = [newFolder(), newFolder(), []];
    const write = (name, text) => writeFileSync(join(docs, name), text);
    async function run(search, ...flags) {
      const args = [folder, '--files', `${docs}/*.md`, '--search', search, ...flags];
      const main = 'dist/examples/search-index/main.js';
      const { stdout } = await promisify(execFile)(process.execPath, [main, ...args], { env: {} });
      return stdout.replaceAll(`${docs}/`, '');
    }
    write('pets.md', '# Cats\r\n\r\nThey purr.\r\n\r\n# Dogs\r\n\r\nThey bark.');
    write('farm.md', '\ufeff# Cows\n\nThey graze.');
    write('wild.md', '# Wolves\n\nThey howl.');
    expect(await run('bark')).toMatch(/3 new.*\n"pets.md" "# Dogs/);

    write('pets.md', '# Parrots\n\nThey talk.');
    rmSync(join(docs, 'wild.md'));
    const edited = await run('talk');
    expect(edited).toMatch(/0 new, 1 changed, 1 unchanged and 1 removed.*\n"pets.md" "# Parrots/);
    expect(edited).not.toMatch(/Dogs|Cats|Wolves/);

    write('wild.md', '# Wolves');
    expect(await run('graze', '--url', await startService(asked))).toMatch(
      /2 changed.*\n1 file\(s\) failed.*\n"farm.md" "# Cows/,
    );
    expect(asked).toHaveLength(3);
  });

  it('cuts a long text into chunks that lose no word', () => {
    const text = `${'word '.repeat(1000)}\n\n${'😀'.repeat(2000)}`;
    const chunks = toChunks(text);
    expect(chunks.join('').replace(/\s/g, '')).toBe(text.replace(/\s/g, ''));
    expect(chunks.filter((chunk) => [...chunk].length > 1200 || !chunk.isWellFormed())).toEqual([]);
  });
});
