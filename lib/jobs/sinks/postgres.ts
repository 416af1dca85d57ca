import { DogearError } from '../../errors.js';
import { A_FUNCTION, checkArgument, checkOptions, MILLISECONDS, type Rule } from '../../options.js';
import type { Id } from '../ledger/id.js';
import type { Sink } from './sink.js';

/** What the sink uses of a `pg.PoolClient`. */
interface Client {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
  release(destroy?: boolean): void;
  on?(event: 'error', listener: () => void): unknown;
  off?(event: 'error', listener: () => void): unknown;
}

/** What it uses of a `pg.Pool`. The second signature lets TypeScript infer from the first. */
interface Pool<Connection extends Client> {
  connect(): Promise<Connection>;
  connect(callback: never): void;
  on?(event: 'error', listener: () => void): unknown;
}

/**
 * The options of `postgresSink`.
 *
 * @example
 * postgresSink(pool, apply, { idleTimeoutMs: 300_000 });
 */
export interface PostgresSinkOptions {
  /**
   * The server rolls back a transaction that sends nothing for this long, so that a paused process
   * cannot block the one that replaces it. Default: 60,000.
   */
  idleTimeoutMs?: number;
}

const A_POOL: Rule = [
  'a pg.Pool',
  // A single pg.Client has `end` and `connect` too, but cannot be connected twice.
  (pool) => typeof Object(pool).connect === 'function' && !('connectionParameters' in Object(pool)),
];

/** `IF NOT EXISTS` alone fails when two ranks race. The lock's number is "dogear" in ASCII. */
const CREATE_TABLE = [
  'SELECT pg_advisory_xact_lock(110429638844786)',
  `CREATE TABLE IF NOT EXISTS dogear_commits (
     key text PRIMARY KEY, written_at timestamptz NOT NULL DEFAULT now())`,
];

/** A commit that the server confirms and then loses in a crash would never be offered again. */
const CONFIGURE = `SELECT set_config('idle_in_transaction_session_timeout', $1, true),
  CASE current_setting('synchronous_commit') WHEN 'off'
    THEN set_config('synchronous_commit', 'local', true) END`;

/** It waits for a transaction that holds the same key, and gives no row if that one commits. */
const RECORD_KEY =
  'INSERT INTO dogear_commits (key) VALUES ($1) ON CONFLICT DO NOTHING RETURNING key';

/**
 * A held cursor is run at COMMIT, so until this one is closed a COMMIT fails, and cannot record the
 * key with half of the work. Closing it fails in turn after a ROLLBACK, or after an error that the
 * user's function caught, where a COMMIT would roll back and report no error.
 */
const OPEN_GUARD = `DECLARE dogear_transaction CURSOR WITH HOLD FOR
  SELECT ('The function of postgresSink must not commit. ' || random())::integer`;
const CLOSE_GUARD = 'CLOSE dogear_transaction';

const watched = new WeakSet<object>();

/**
 * A sink that runs `apply` for each commit of a job, and records the commit's key in the table
 * `dogear_commits`, in one transaction. A commit that comes again therefore changes nothing.
 * `apply` must use the client that it is given, await each query, and neither commit nor roll back.
 * If it ends the transaction or hides a query's error, the write fails.
 *
 * The table is made if it is missing, in the first schema of the `search_path`. It gains one short
 * row for each commit. Delete old rows only while no job runs, and after each has finished.
 *
 * A commit waits for the server's disk, even where `synchronous_commit` is off. A transaction that
 * is silent for `idleTimeoutMs`, by default a minute, is rolled back. The sink listens for the
 * pool's `error` events, which would otherwise end the process when the server restarts.
 *
 * @throws `INVALID_ARGUMENT` for anything but a pool. A transaction that keeps failing stops the
 * job with `SINK_FAILED`, and the next run offers it first.
 * @example
 * const sink = postgresSink(new pg.Pool(), async (client, { results, stale }) => {
 *   await client.query('DELETE FROM labels WHERE id = ANY($1)', [stale]);
 *   for (const { id, label } of results) {
 *     await client.query('INSERT INTO labels VALUES ($1, $2)', [id, label]);
 *   }
 * });
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- for results with no annotation
export function postgresSink<Connection extends Client, Result = any>(
  pool: Pool<Connection>,
  apply: (client: Connection, commit: { key: string; results: Result[]; stale: Id[] }) => unknown,
  options: PostgresSinkOptions = {},
): Sink<Result> {
  // The wrong thing may be a connection string, which no message may show.
  checkArgument('postgresSink', 'its first argument', Object(pool), A_POOL);
  checkArgument('postgresSink', 'its second argument', apply, A_FUNCTION);
  checkOptions('postgresSink', options, { idleTimeoutMs: MILLISECONDS });
  const { idleTimeoutMs = 60_000 } = options;
  // When the server restarts, a pool drops its idle clients, and ends the process unless one listens.
  if (!watched.has(pool)) pool.on?.('error', ignore);
  watched.add(pool);

  const inTransaction = (work: (client: Connection) => Promise<void>): Promise<void> =>
    transact(pool, async (client) => {
      await client.query(CONFIGURE, [String(idleTimeoutMs)]);
      await work(client);
    });
  let hasTable = false;
  return {
    async write(commit) {
      if (!hasTable) await inTransaction(makeTable);
      hasTable = true;
      await inTransaction(async (client) => {
        if ((await client.query(RECORD_KEY, [commit.key])).rows.length === 0) return;
        await client.query(OPEN_GUARD);
        await apply(client, commit);
        await client.query(CLOSE_GUARD).catch(explainGuard);
      });
    },
  };
}

/** It looks first, since a role that may not create tables is refused even where it exists. */
async function makeTable(client: Client): Promise<void> {
  const { rows } = await client.query("SELECT 1 WHERE to_regclass('dogear_commits') IS NULL");
  if (rows.length > 0) for (const statement of CREATE_TABLE) await client.query(statement);
}

async function transact<Connection extends Client>(
  pool: Pool<Connection>,
  work: (client: Connection) => Promise<void>,
): Promise<void> {
  const client = await pool.connect();
  // A connection that breaks between two queries fails the next one, and also emits this.
  client.on?.('error', ignore);
  let isBroken = false;
  try {
    await client.query('BEGIN');
    await work(client);
    await client.query('COMMIT');
  } catch (error) {
    await client.query('ROLLBACK').catch(() => (isBroken = true));
    throw error;
  } finally {
    client.release(isBroken);
    client.off?.('error', ignore);
  }
}

const ENDINGS = new Map([
  ['25P02', 'caught an error of a query, or did not await it, which aborts the transaction'],
  ['34000', 'ended the transaction'],
]);

function explainGuard(cause: NodeJS.ErrnoException): never {
  const problem = ENDINGS.get(cause.code ?? '');
  if (!problem) throw cause;
  const advice = 'Let errors through, or wrap the query in a SAVEPOINT.';
  throw new DogearError('SINK_FAILED', `The function of postgresSink ${problem}. ${advice}`, {
    cause,
  });
}

function ignore(): void {}
