/** Lets a stage be written once, and still make no promise for a row that is at hand. */
import { isThenable, type Awaitable, type END } from '../plan.js';

/** What a step gives when it has made progress, but has no row yet. */
export const AGAIN: unique symbol = Symbol('again');

export type Step<Row> = Awaitable<Row | typeof END | typeof AGAIN>;

/** Like `then`, but at once where the value is no promise. */
export function after<T, U>(value: Awaitable<T>, use: (value: T) => Awaitable<U>): Awaitable<U> {
  return isThenable(value) ? Promise.resolve(value).then(use) : use(value);
}

/** Makes a cursor's `next`. However many steps a row takes, neither stack nor memory grows. */
export function stepping<Row>(step: () => Step<Row>): () => Awaitable<Row | typeof END> {
  function stepUntilWait(): Step<Row> {
    let result = step();
    while (result === AGAIN) result = step();
    return result;
  }
  async function finish(waiting: Step<Row>): Promise<Row | typeof END> {
    let result = await waiting;
    while (result === AGAIN) result = await stepUntilWait();
    return result as Row | typeof END;
  }
  return () => {
    const result = stepUntilWait();
    return isThenable(result) ? finish(result) : (result as Row | typeof END);
  };
}
