/** One rank of a job that keeps the table `chunks` in step with a folder, and may meet one fault. */
import { createHash } from 'node:crypto';
import { writeSync } from 'node:fs';
import { wholeFiles } from 'dogear/data';
import { postgresSink, runJob } from 'dogear/jobs';
import pg from 'pg';

const { url, files, checkpoint, rank, worldSize, fault, at, failing } = JSON.parse(process.argv[2]);
const pool = new pg.Pool({ connectionString: url });
const stop = new AbortController();
const say = (line) => writeSync(1, `${line}\n`);
const die = () => process.kill(process.pid, 'SIGKILL');
const pause = () => process.kill(process.pid, 'SIGSTOP');

/** Each strikes before or after a statement of the transaction of the chosen commit. */
const FAULTS = {
  'kill before the transaction': ['before BEGIN', die],
  'kill before COMMIT': ['before COMMIT', die],
  'kill after COMMIT': ['after COMMIT', die],
  'pause before the transaction': ['before BEGIN', pause],
  'pause before COMMIT': ['before COMMIT', pause],
  'restart of the database': ['before COMMIT', pause],
  'edit during the run': ['before COMMIT', pause],
  'clean stop': ['before COMMIT', () => stop.abort()],
  'lost reply to COMMIT': [
    'after COMMIT',
    (client) => {
      client.connection.stream.destroy();
      throw new Error('Connection terminated unexpectedly');
    },
  ],
};

let passed = 0;
function reach(moment, client) {
  if (FAULTS[fault]?.[0] !== moment || passed++ !== at) return;
  say('struck');
  FAULTS[fault][1](client);
}

pool.on('connect', (client) => {
  const query = client.query.bind(client);
  client.query = async (text, values) => {
    reach(`before ${text}`, client);
    const result = await query(text, values);
    reach(`after ${text}`, client);
    return result;
  };
});

/** Until the fault strikes, calls wait for earlier results, so that a slow machine too makes several commits. */
let hasUnwritten = false;

async function apply(client, { results, stale }) {
  hasUnwritten = false;
  await client.query('DELETE FROM chunks WHERE path = ANY($1)', [stale]);
  const insert = 'INSERT INTO chunks SELECT * FROM json_populate_recordset(NULL::chunks, $1)';
  await client.query(insert, [JSON.stringify(results)]);
}

const result = await runJob({
  ...{ checkpoint, rank, worldSize, partitions: 4, rankTimeoutMs: 20_000, signal: stop.signal },
  dataset: () => wholeFiles(`${files}/*.md`),
  idColumn: 'path',
  versionOf: ({ bytes }) => createHash('sha256').update(bytes).digest('hex'),
  async processRow({ path, bytes }) {
    do await new Promise((resolve) => setTimeout(resolve, 15));
    while (fault && passed <= at && hasUnwritten);
    if (path.endsWith(`/${failing}`)) throw Object.assign(new Error('A bad row.'), { status: 400 });
    const words = Buffer.from(bytes).toString().split(' ').filter(Boolean);
    hasUnwritten ||= words.length > 0;
    return words.map((word) => ({ path, word, embedding: [word.length, 1] }));
  },
  sink: postgresSink(pool, apply, { idleTimeoutMs: 1500 }),
  ...{ isRowError: ({ status }) => status === 400, maxFailedRows: 1000, retryFailed: true },
  ...{ concurrency: 2, commitEveryMs: 20, retryDelayMs: 50, progress: false },
});
say(JSON.stringify(result));
await pool.end();
