import { rmSync } from 'node:fs';
import pg from 'pg';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { startPostgres } from '../../bench/postgres/server.js';
import { openGuide } from '../docs/guide.js';
import { read } from '../docs/pages.js';

let server;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server?.stop());

it('keeps the table in step with the notes, through edits and a kill inside a transaction', async () => {
  const guide = openGuide('search-index');
  const env = { DATABASE_URL: await server.createDatabase() };
  const client = new pg.Client(env.DATABASE_URL);
  await client.connect();
  onTestFinished(() => client.end());
  const ask = async (text) => (await client.query(text)).rows;
  const table = () => ask('SELECT * FROM sections ORDER BY path COLLATE "C", body COLLATE "C"');

  const notes = new Map();
  function writeNote(path, ...sections) {
    notes.set(path, sections);
    guide.write(path, sections.join(''));
  }
  const sections = () =>
    [...notes.keys()].sort().flatMap((path) => notes.get(path).map((body) => ({ path, body })));
  for (const name of ['a', 'b', 'c', "deep/it's"]) {
    writeNote(`notes/${name}.md`, `# About ${name}\nBeavers.\n`, '## More\nCafé.\n');
  }

  expect((await guide.node(['index.mjs'], { env })).stdout).toContain('new: 4');
  const before = sections();
  expect(await table()).toEqual(before);

  writeNote('notes/a.md', '# About a\nAn otter.\n');
  notes.set('notes/new.md', ['# New\nHerons.\n']);
  guide.write('notes/new.md', '\uFEFF# New\nHer\0ons.\n');
  notes.delete('notes/b.md');
  rmSync(guide.path('notes/b.md'));
  // The first insert waits for this lock, after its transaction has deleted the old sections.
  await ask(`SELECT pg_advisory_lock(1);
    CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
    CREATE TRIGGER wait BEFORE INSERT ON sections FOR EACH ROW EXECUTE FUNCTION wait()`);
  const isWaiting = async () =>
    (await ask("SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")).length > 0;
  await guide.node(['index.mjs'], { env, killWhen: isWaiting });
  const isEdited = ({ path }) => path === 'notes/a.md';
  expect((await table()).filter(isEdited)).toEqual(before.filter(isEdited));

  await ask('SELECT pg_advisory_unlock(1)');
  await guide.node(['index.mjs'], { env });
  expect(await table()).toEqual(sections());
  const [, search] = /^```sql\n(.*?)^```/ms.exec(read('docs/guides/search-index.md'));
  expect(await ask(search)).toEqual([{ path: 'notes/a.md' }]);
});
