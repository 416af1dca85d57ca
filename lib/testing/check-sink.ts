import { randomUUID } from 'node:crypto';
import { inspect, isDeepStrictEqual } from 'node:util';
import { DogearError } from '../errors.js';
import type { Id, Sink } from '../jobs/index.js';
import { A_FUNCTION, checkArgument, checkOptions, faultOfList, withParts } from '../options.js';

/**
 * What `checkSink` needs to know of a sink and its destination. All four fields are required.
 *
 * @example
 * const check: SinkCheck<string> = {
 *   sink: () => wordSink(db),
 *   clear: () => db.exec('DELETE FROM words'),
 *   read: () => db.all('SELECT word FROM words ORDER BY word'),
 *   commits: [{ results: ['cat'] }, { results: ['dog'] }],
 * };
 */
export interface SinkCheck<Result> {
  /** Makes the sink. It is called again wherever a job would have been restarted. */
  sink(): Sink<Result> | Promise<Sink<Result>>;
  /** Empties the destination. Use one that holds nothing of value. */
  clear(): unknown;
  /** Gives a copy of all that the destination holds, in a fixed order and without times or serials. */
  read(): unknown;
  /** At least two, which each change the destination. Let a later one replace an earlier result. */
  commits: readonly { results: Result[]; stale?: Id[] }[];
}

type Commit<Result> = Parameters<Sink<Result>['write']>[0];
type Restart<Result> = SinkCheck<Result>['sink'];

const COMMITS = withParts('a list of at least two { results, stale }', (list) =>
  faultOfList(list, (commit) => Array.isArray(Object(commit).results), 2),
);
const RULES = { sink: A_FUNCTION, clear: A_FUNCTION, read: A_FUNCTION, commits: COMMITS };

/** Each writes the last of the commits, and one of them again, as a crash can bring about. */
const REPEATS: Record<
  string,
  <Result>(sink: Sink<Result>, restart: Restart<Result>, commits: Commit<Result>[]) => Promise<void>
> = {
  async 'came twice in a row'(sink, _, commits) {
    for (const commit of [...commits.slice(-1), ...commits.slice(-1)]) await write(sink, commit);
  },
  async 'came again after a restart'(sink, restart, commits) {
    for (const one of [sink, await restart()]) await write(one, commits[commits.length - 1]);
  },
  async 'came again after later ones'(sink, restart, commits) {
    await write(sink, commits[commits.length - 1]);
    await write(await restart(), commits[0]);
  },
  async 'came from two processes at once'(sink, restart, commits) {
    const commit = commits[commits.length - 1];
    // The one that loses the race may fail, since a job tries again.
    const race = (one: Sink<unknown>): Promise<void> =>
      write(one, commit).catch(() => write(one, commit));
    await Promise.all([sink, await restart()].map(race));
  },
};

/**
 * Checks that a sink applies a commit once, however its key is repeated: at once, after a restart,
 * after later commits, and by two processes together. It empties the destination several times.
 *
 * @throws `NOT_IDEMPOTENT`, which says how the key came again and what the destination then held.
 * @throws `INVALID_ARGUMENT` for fewer than two commits, or one that `read` does not show.
 * @example
 * await checkSink({
 *   sink: () => labelSink(db),
 *   clear: () => db.exec('DELETE FROM labels'),
 *   read: () => db.all('SELECT id, label FROM labels ORDER BY id, label'),
 *   commits: [
 *     { results: [{ id: 1, label: 'cat' }] },
 *     { results: [{ id: 1, label: 'dog' }], stale: [1] },
 *   ],
 * });
 */
export async function checkSink<Result>(check: SinkCheck<Result>): Promise<void> {
  checkOptions('checkSink', check, RULES);
  for (const [name, rule] of Object.entries(RULES)) {
    checkArgument('checkSink', name, check[name as keyof typeof RULES], rule);
  }
  const expected = await writeOnce(check);
  for (const [how, repeat] of Object.entries(REPEATS)) {
    await check.clear();
    const [sink, commits] = [await check.sink(), withKeys(check)];
    for (const [index, contents] of expected.entries()) {
      await repeat(sink, () => check.sink(), commits.slice(0, index + 1));
      const found = await check.read();
      if (isDeepStrictEqual(found, contents)) continue;
      const problem = `When a commit ${how}, the destination held ${show(found)} in place of ${show(contents)}.`;
      const advice =
        'Record each key in the transaction that applies it, and pass over a known key.';
      throw new DogearError('NOT_IDEMPOTENT', `${problem} ${advice}`);
    }
  }
}

/** What the destination holds after each commit, when none is repeated. */
async function writeOnce<Result>(check: SinkCheck<Result>): Promise<unknown[]> {
  await check.clear();
  const sink = await check.sink();
  const contents = [await check.read()];
  for (const [index, commit] of withKeys(check).entries()) {
    await write(sink, commit);
    contents.push(await check.read());
    if (!isDeepStrictEqual(contents[index], contents[index + 1])) continue;
    const problem = `commits[${index}] did not change what read() gives, so a repeat could not show.`;
    const advice = 'Let read() give a copy, and write() resolve only once all is written.';
    throw new DogearError('INVALID_ARGUMENT', `${problem} ${advice}`);
  }
  return contents.slice(1);
}

function withKeys<Result>({ commits }: SinkCheck<Result>): Commit<Result>[] {
  return commits.map(({ results, stale = [] }) => ({ key: randomUUID(), results, stale }));
}

/** A job hands over new lists each time, which a sink may consume. */
async function write<Result>(sink: Sink<Result>, commit: Commit<Result>): Promise<void> {
  await sink.write({ key: commit.key, results: [...commit.results], stale: [...commit.stale] });
}

function show(contents: unknown): string {
  return inspect(contents, {
    depth: 4,
    maxArrayLength: 10,
    maxStringLength: 80,
    breakLength: Infinity,
  });
}
