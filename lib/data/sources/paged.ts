import { describe, DogearError, quote, warn } from '../../errors.js';
import { A_FUNCTION, checkArgument } from '../../options.js';
import { TrackedList } from '../../state/snapshots.js';
import { copyBinary, isObject } from '../../state/values.js';
import { Pipeline } from '../pipeline.js';
import { END, type Awaitable, type Cursor, type Pass } from '../plan.js';
import { copyRow } from '../row.js';
import { copierFor } from '../stages/copier.js';
import { after, AGAIN, stepping, type Step } from '../stages/step.js';

/**
 * What the function of {@link paged} returns.
 *
 * @example
 * const page: Page<string, number> = { rows: ['a', 'b'], next: 2 };
 */
export interface Page<Row, Next> {
  /** The rows of this page, as plain data. There may be none. */
  rows: readonly Row[];
  /**
   * The cursor that fetches the following page: any plain data, `0` and `''` included. The last
   * page gives `null` or `undefined`.
   */
  next?: Next | null;
}

type FetchPage<Row, Next> = (cursor: Next | undefined) => Awaitable<Page<Row, Next>>;

interface State<Row, Next> {
  started: boolean;
  next: Next | null;
  /** What the last page has yet to give, last first. */
  rest: readonly Row[];
}

const copy = copierFor('paged');

/**
 * The rows of an API or a query that comes in pages, from the cursor `undefined` on. The data may
 * change: a page is never fetched again once one of its rows, or a later row, has been handed out.
 * That holds behind any stages, for a resume, a replaced worker and a loop after an error. Only a
 * state that version 0.1 stored may fetch such a page again, once.
 *
 * The state holds the rest of the current page and the next cursor, which must still be valid at a
 * resume. A pipeline that contains `paged` runs whole on partition 0, and the loader's
 * `shuffle: true` cannot reorder it.
 *
 * @throws `INVALID_ARGUMENT` if `fetchPage` is no function. When read, `INVALID_DATASET` if it
 * gives no `{ rows, next }`, and `UNSUPPORTED_VALUE` if a row or a cursor is not plain data.
 * @example
 * paged(async (cursor) => {
 *   const { items, nextToken } = await api.list({ token: cursor });
 *   return { rows: items, next: nextToken };
 * });
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- for a cursor with no annotation
export function paged<Row, Next = any>(fetchPage: FetchPage<Row, Next>): Pipeline<Row> {
  checkArgument('paged', 'its argument', fetchPage, A_FUNCTION);
  let warned = false;
  return new Pipeline(
    () => ({
      fingerprint: { source: 'paged' },
      fresh: true,
      endless: false,
      open(pass, state) {
        if (pass.shuffle && !warned) {
          warned = true;
          const problem = 'paged gives its rows in order, even with shuffle: true.';
          warn('PAGES_UNSHUFFLED', `${problem} Use .shuffle(rows) to mix them.`);
        }
        return openPages(fetchPage, pass, state as State<Row, Next> | undefined);
      },
    }),
    { undivided: true },
  );
}

/** The state holds the rest of the page, since fetching it again might give other rows. */
function openPages<Row, Next>(
  fetchPage: FetchPage<Row, Next>,
  pass: Pass,
  state: State<Row, Next> | undefined,
): Cursor<Row> {
  const rest = new TrackedList(state?.rest.slice());
  let started = state?.started ?? false;
  let next = state?.next ?? null;

  function hold(page: Page<Row, Next>): Step<Row> {
    checkPage(page, !started);
    rest.restack(Array.from(page.rows, copy));
    next = copyRow(page.next ?? null, copyBinary, 'In paged(), next');
    started = true;
    pass.uncertain();
    return AGAIN;
  }
  return {
    next: stepping<Row>(() => {
      if (rest.items.length > 0) return rest.pop();
      return started && next === null ? END : after(fetchPage(next ?? undefined), hold);
    }),
    state: (): State<Row, Next> => ({ started, next, rest: rest.items }),
    close() {},
  };
}

function checkPage(page: Page<unknown, unknown>, isFirst: boolean): void {
  if (!Array.isArray(page?.rows)) {
    const found = isObject(page) ? `${describe(page.rows)} as rows` : describe(page);
    refuse(`with an array of rows; found ${found}.`);
  }
  // A cursor under another name would pass for the end of the data.
  const other = isFirst && !('next' in page) && Object.keys(page).find((key) => key !== 'rows');
  if (other) refuse(`but gave ${quote(other)} and no next. On the last page, give next: null.`);
}

function refuse(problem: string): never {
  const message = `paged's function must return { rows, next }, ${problem}`;
  throw new DogearError('INVALID_DATASET', message);
}
