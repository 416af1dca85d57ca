/** A job into PostgreSQL, beside a script with the same INSERTs and no safety. */
import { createReadStream, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { jsonl } from '../../lib/data/index.js';
import { postgresSink, runJob, type JobOptions } from '../../lib/jobs/index.js';
import { atLeast, figure, printTable, spread } from '../report.js';
import { commandFor, parseScale, scratchFolder } from '../setup.js';
import { startPostgres } from './server.js';

interface Row {
  id: number;
  text: string;
}
type Result = Row & { embedding: string };

const ROUNDS = 5;
const ROWS_IN_AN_INSERT = 1000;
/** The dimensions of each part's vectors, and its rows. */
const PARTS = { labels: [1, 200_000], vectors: [384, 20_000] };

const { parts, scale } = commandFor('bench:postgres', Object.keys(PARTS))
  .option('--scale <share>', 'the share of the full sizes to run', parseScale, 1)
  .parse()
  .opts<{ parts: (keyof typeof PARTS)[]; scale: number }>();

async function insert(client: Pick<pg.Pool, 'query'>, results: Result[]): Promise<void> {
  for (let at = 0; at < results.length; at += ROWS_IN_AN_INSERT) {
    const slice = results.slice(at, at + ROWS_IN_AN_INSERT);
    const columns = (['id', 'text', 'embedding'] as const).map((name) =>
      slice.map((row) => row[name]),
    );
    await client.query(
      'INSERT INTO chunks SELECT * FROM unnest($1::int[], $2::text[], $3::vector[])',
      columns,
    );
  }
}

/** It reads on while one INSERT is under way. */
async function bareScript(path: string, pool: pg.Pool, embed: (row: Row) => Result): Promise<void> {
  let [rest, inserting] = ['', Promise.resolve()];
  const results: Result[] = [];
  for await (const chunk of createReadStream(path, 'utf8')) {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) results.push(embed(JSON.parse(line)));
    if (results.length < ROWS_IN_AN_INSERT) continue;
    await inserting;
    inserting = insert(pool, results.splice(0, ROWS_IN_AN_INSERT));
  }
  await inserting;
  await insert(pool, results);
}

async function measure(
  pool: pg.Pool,
  root: string,
  dimensions: number,
  rows: number,
): Promise<void> {
  const path = join(root, 'rows.jsonl');
  const lineOf = (id: number): string =>
    `${JSON.stringify({ id, text: `word${id} `.repeat(20) })}\n`;
  writeFileSync(path, Array.from({ length: rows }, (_, id) => lineOf(id)).join(''));
  const tail = Array.from({ length: dimensions - 1 }, (_, i) => `,${Math.sin(i).toFixed(7)}`).join(
    '',
  );
  const embed = (row: Row): Result => ({ ...row, embedding: `[${row.id}${tail}]` });
  const job = (): Pick<JobOptions<Row>, 'dataset' | 'checkpoint' | 'sink' | 'progress'> => ({
    dataset: () => jsonl<Row>(path),
    checkpoint: mkdtempSync(join(root, 'run')),
    sink: postgresSink(pool, (client, { results }) => insert(client, results)),
    progress: false,
  });
  const entrants: Record<string, () => Promise<unknown>> = {
    'A bare script': () => bareScript(path, pool, embed),
    'runJob with process': () => runJob({ ...job(), process: (batch) => batch.map(embed) }),
    'runJob with processRow': () => runJob({ ...job(), processRow: embed, concurrency: 64 }),
  };
  const rates = new Map(Object.keys(entrants).map((name) => [name, [] as number[]]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, run] of Object.entries(entrants)) {
      await pool.query('TRUNCATE chunks; CHECKPOINT');
      const start = performance.now();
      await run();
      rates.get(name)?.push((1000 * rows) / (performance.now() - start));
      const [{ count }] = (await pool.query('SELECT count(*)::int FROM chunks')).rows;
      if (count !== rows) throw new Error(`${name} wrote ${count} rows of ${rows}.`);
    }
  }
  const quartiles = [...rates].map(
    ([name, all]) => [name, all.sort((a, b) => a - b).slice(1, 4)] as const,
  );
  printTable(
    `${figure(rows)} rows with vectors of ${dimensions}, median of ${ROUNDS}`,
    quartiles.map(([name, rate], index) => ({
      Program: name,
      'Rows/s': spread(rate),
      'Of the bare script': atLeast(rate[1] / quartiles[0][1][1], index > 0 ? 0.7 : undefined),
    })),
  );
}

const server = await startPostgres();
try {
  const pool = new pg.Pool({ connectionString: await server.createDatabase() });
  await pool.query('CREATE EXTENSION vector');
  await pool.query('CREATE TABLE chunks (id int PRIMARY KEY, text text, embedding vector)');
  for (const [dimensions, rows] of parts.map((part) => PARTS[part])) {
    await measure(pool, scratchFolder(), dimensions, Math.ceil(scale * rows));
  }
  await pool.end();
} finally {
  await server.stop();
}
