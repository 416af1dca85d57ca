import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect, promisify } from 'node:util';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startPostgres } from '../../bench/postgres/server.js';
import { from } from '../../lib/data/index.js';
import { postgresSink, runJob } from '../../lib/jobs/index.js';
import { checkSink } from '../../lib/testing/index.js';
import { contents, memory, rejection } from '../checkpoint/stores.js';
import { newFolder } from '../folders.js';
import { random } from '../state/arbitraries.js';
import { times } from '../state/exact.js';

let server;
beforeAll(async () => void (server = await startPostgres()), 120_000);
afterAll(() => server?.stop(), 120_000);

function connect(url, options = {}) {
  const pool = new pg.Pool({ connectionString: url, ...options });
  onTestFinished(() => pool.end());
  return pool;
}

async function newDatabase() {
  const url = await server.createDatabase();
  const pool = connect(url).on('error', () => {});
  await pool.query('CREATE TABLE labels (id integer, label text)');
  const read = async () => (await pool.query('SELECT * FROM labels ORDER BY id, label')).rows;
  return { url, pool, read };
}

async function insert(client, { results, stale }) {
  await client.query('DELETE FROM labels WHERE id = ANY($1)', [stale]);
  for (const { id, label } of results)
    await client.query('INSERT INTO labels VALUES ($1, $2)', [id, label]);
}

const CAT = { id: 1, label: "cat'); DROP TABLE labels; --" };
const commitOf = (...results) => ({ key: `'${randomUUID()}`, results, stale: [] });

describe('postgresSink', () => {
  it.each(['read\\ committed', 'serializable'])(
    'applies a repeated key once, when %s',
    async (level) => {
      const { url, pool, read } = await newDatabase();
      const own = connect(url, { options: `-c default_transaction_isolation=${level}` });
      const commits = [{ results: [CAT] }, { results: [{ id: 1, label: 'dog' }], stale: [1] }];
      const clear = () => pool.query('DELETE FROM labels');
      await checkSink({ sink: () => postgresSink(own, insert), clear, read, commits });
      expect(await read()).toEqual(commits[1].results);
    },
  );

  it('makes its table though many ranks start at once', async () => {
    const { url, read } = await newDatabase();
    const write = (id) => postgresSink(connect(url), insert).write(commitOf({ id, label: 'a' }));
    await Promise.all(times(12, write));
    expect(await read()).toHaveLength(12);
  });

  it('serves a role that may not create tables, once its table is there', async () => {
    const { url, pool, read } = await newDatabase();
    await postgresSink(pool, insert).write(commitOf());
    await pool.query('CREATE ROLE writer LOGIN; GRANT ALL ON labels, dogear_commits TO writer');
    await postgresSink(connect(url.replace('dogear@', 'writer@')), insert).write(commitOf(CAT));
    expect(await read()).toEqual([CAT]);
  });

  it.each([
    ['throws', () => Promise.reject(new Error('Not today')), /Not today/],
    ['hides an error', (client) => client.query('SELECT 1/0').catch(() => {}), /caught an error/],
    ['commits by itself', (client) => client.query('COMMIT'), /must not commit/],
    ['rolls back', (client) => client.query('ROLLBACK'), /ended the transaction/],
  ])('records and changes nothing when its function %s', async (_, misstep, message) => {
    const { pool, read } = await newDatabase();
    const commit = commitOf(CAT);
    const wrong = postgresSink(
      pool,
      async (client) => (await insert(client, commit), misstep(client)),
    );
    await expect(wrong.write(commit)).rejects.toThrow(message);
    expect(await read()).toEqual([]);
    await postgresSink(pool, insert).write(commit);
    expect(await read()).toEqual([CAT]);
  });

  it('waits for the disk though the session would not, and outlives a crash of the server', async () => {
    const { url, read } = await newDatabase();
    const sink = postgresSink(connect(url, { options: '-c synchronous_commit=off' }), insert);
    await sink.write(commitOf(CAT));
    await server.restart();
    await sink.write(commitOf({ id: 2, label: 'cow' }));
    expect(await read()).toHaveLength(2);
  });

  it('stops a job whose transaction fails, and loses nothing and shows no password', async () => {
    const { url, pool, read } = await newDatabase();
    const rows = times(20, (id) => ({ id, label: 'a' }));
    let calls = 0;
    const job = {
      ...{ dataset: () => from(rows), processRow: (row) => (calls++, row) },
      ...{ checkpoint: await memory(), retryDelayMs: 0, progress: false },
      sink: postgresSink(connect(url.replace('@', ':hush@')), insert),
    };
    await pool.query('ALTER TABLE labels ADD CONSTRAINT low CHECK (id < 19)');
    const failed = runJob(job);
    await rejection(failed, 'SINK_FAILED');
    const stored = Buffer.concat([...(await contents(job.checkpoint)).values()]);
    expect(inspect(await failed.catch((error) => error), { depth: 9 }) + stored).not.toContain(
      'hush',
    );
    await pool.query('ALTER TABLE labels DROP CONSTRAINT low');
    expect(await runJob(job)).toMatchObject({ rows: 20, failed: 0, finished: true });
    expect([await read(), calls]).toEqual([rows, 20]);
  });

  it('refuses what is no pool, without showing it', () => {
    for (const wrong of [
      'postgres://me:hush@here/db',
      new pg.Client('postgres://me:hush@here/db'),
    ]) {
      expect(() => postgresSink(wrong, insert)).toThrow(/^postgresSink takes a pg.Pool(?!.*hush)/);
    }
  });
});

const FAULTS = [
  ...['kill before the transaction', 'kill before COMMIT', 'kill after COMMIT'],
  ...['pause before the transaction', 'pause before COMMIT', 'lost reply to COMMIT'],
  ...['restart of the database', 'edit during the run', 'clean stop'],
];

/** A folder under random edits, and real processes that keep a table in step with it. */
class Model {
  readonly texts = new Map<string, string>();
  readonly files = join(newFolder(), 'files');
  readonly checkpoint = newFolder();

  constructor(
    readonly url: string,
    readonly below: (bound: number) => number,
  ) {
    mkdirSync(this.files);
  }

  /** So few texts that many an edit is a revert. One has no words, and so no results. */
  edit(count: number): void {
    times(count, () => {
      const path = join(this.files, `${this.below(40)}.md`);
      const text = ['', 'one', "it's two", 'one two three', undefined][this.below(5)];
      rmSync(path, { force: true });
      this.texts.delete(path);
      if (text === undefined) return;
      writeFileSync(path, text);
      this.texts.set(path, text);
    });
  }

  get expected(): string[] {
    const chunks = ([path, text]) => (text.match(/\S+/g) ?? []).map((word) => `${path} ${word}`);
    return [...this.texts].flatMap(chunks).sort();
  }

  /** The fault strikes the last rank. */
  start(worldSize: number, trouble = {}) {
    const { url, files, checkpoint } = this;
    const ranks = times(worldSize, (rank) => {
      const own = {
        url,
        files,
        checkpoint,
        rank,
        worldSize,
        ...(rank === worldSize - 1 && trouble),
      };
      const child = spawn(process.execPath, [
        'spec/services/postgres/sync.js',
        JSON.stringify(own),
      ]);
      onTestFinished(() => void child.kill('SIGKILL'));
      let output = '';
      const struck = new Promise((resolve) => {
        for (const stream of [child.stdout, child.stderr]) {
          stream.on('data', (text) => (output += text).includes('struck') && resolve(true));
        }
        child.on('close', () => resolve(false));
      });
      return { child, struck, ended: once(child, 'close').then(() => output) };
    });
    return {
      struck: ranks.at(-1).struck,
      /** A process says that it is struck just before it stops itself. */
      async signal(name) {
        await new Promise((resolve) => setTimeout(resolve, 200));
        for (const { child } of ranks) child.kill(name);
      },
      ended: Promise.all(ranks.map(({ ended }) => ended)),
    };
  }

  async finish(): Promise<void> {
    for (const output of await this.start(1 + this.below(2)).ended) {
      expect(output).toContain('"finished":true');
    }
  }
}

const SEEDS = times(
  Number(process.env.DOGEAR_SCHEDULES ?? 2),
  (i) => Number(process.env.DOGEAR_SEED ?? 1) + i,
);

it.each(SEEDS)(
  'a table equals its input after each kind of fault, with seed %i',
  { timeout: 600_000 },
  async (seed) => {
    const { url, pool } = await newDatabase();
    await pool.query(
      'CREATE EXTENSION vector; CREATE TABLE chunks (path text, word text, embedding vector(2))',
    );
    const read = async () =>
      (await pool.query("SELECT path || ' ' || word AS chunk FROM chunks")).rows
        .map(({ chunk }) => chunk)
        .sort();
    const model = new Model(url, random(2 * seed));
    const { below } = model;
    for (const [index, fault] of FAULTS.entries()) {
      model.edit(60);
      // The first transaction of a run is the one that looks for the table of keys.
      const run = model.start(1 + below(2), {
        fault,
        at: 1 + below(2),
        failing: `${below(40)}.md`,
      });
      expect(await run.struck, fault).toBe(true);
      if (fault.startsWith('kill')) await run.signal('SIGKILL');
      if (fault.startsWith('restart')) await server.restart();
      if (/^(edit|pause)/.test(fault)) model.edit(20);
      if (fault.startsWith('pause')) await model.finish();
      await run.signal('SIGCONT');
      const outputs = await run.ended;
      if (/^(lost|restart)/.test(fault)) expect(outputs[0], fault).toContain('"finished":true');
      if (!fault.startsWith('pause')) {
        // Some faults are left for the next one to come on top of.
        if (index < FAULTS.length - 1 && below(3) === 0) continue;
        model.edit(below(2) * 20);
        await model.finish();
      }
      expect(await read(), fault).toEqual(model.expected);
    }
  },
);

it('the search example fills each server that it is given, and prints no part of its URL', async () => {
  const args = [
    'dist/examples/search-index/main.js',
    newFolder(),
    '--search',
    'safetensors manifest',
  ];
  for (const { url, pool } of [await newDatabase(), await newDatabase()]) {
    const env = { PATH: process.env.PATH, DATABASE_URL: url.replace('@', ':hush@') };
    const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { env });
    expect(stdout).toMatch(/^"docs\/.*checkpoint/m);
    expect(stdout + stderr).not.toContain('hush');
    expect((await pool.query('SELECT 1 FROM chunks')).rowCount).toBeGreaterThan(50);
  }
});
