import { describe, DogearError, quote, warn } from '../../errors.js';
import { A_FUNCTION, checkArgument } from '../../options.js';
import { TrackedList } from '../../state/snapshots.js';
import { copyBinary, isObject } from '../../state/values.js';
import { Pipeline } from '../pipeline.js';
import { END, type Awaitable, type Cursor, type Pass } from '../plan.js';
import { copyRow } from '../row.js';
import { copierFor } from '../stages/copier.js';
import { after, AGAIN, stepping, type Step } from '../stages/step.js';

export interface Page<Row, Next> {
  rows: readonly Row[];
  /** Plain data that fetches the following page. The last page has none. */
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
 * The rows of an API or a query that comes in pages, from the cursor `undefined` on. A pipeline that
 * contains it runs whole on partition 0.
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
