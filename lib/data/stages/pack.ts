import { isTypedArray } from 'node:util/types';
import { describe, DogearError } from '../../errors.js';
import { checkArgument, integer } from '../../options.js';
import { TrackedList } from '../../state/snapshots.js';
import { END } from '../plan.js';
import { EmptyLoopGuard } from './empty-loop-guard.js';
import type { Stage } from './stage.js';
import { after, AGAIN, stepping, type Step } from './step.js';

/** An array or typed array of 32-bit integers. Parquet's 64-bit columns hold them as bigints. */
export type Tokens = ArrayLike<number | bigint>;

interface State {
  input: unknown;
  /** What did not fit of the last list, last first. */
  rest: readonly number[];
}

export function pack(length: number): Stage<Tokens, Int32Array, State> {
  checkArgument('pack', 'its length', length, integer(1, 2 ** 31 - 1));
  return {
    name: `pack(${length})`,
    fresh: true,
    async open(plan, pass, state) {
      const input = await plan.open(pass, state?.input);
      const rest = new TrackedList(state?.rest.slice());
      const guard = new EmptyLoopGuard('pack', plan, input);
      // Between two rows this is empty, so it is no part of the state.
      let row = new Int32Array(length);
      let filled = 0;

      function hold(tokens: Tokens | typeof END): Step<Int32Array> {
        if (tokens === END) return END;
        rest.restack(toIntegers(tokens));
        guard.note(tokens.length > 0);
        return AGAIN;
      }
      function fill(): Step<Int32Array> {
        while (filled < length && rest.items.length > 0) row[filled++] = rest.pop();
        if (filled < length) return after(input.next(), hold);
        const full = row;
        row = new Int32Array(length);
        filled = 0;
        return full;
      }
      return {
        next: stepping<Int32Array>(fill),
        state: (): State => ({ input: input.state(), rest: rest.items }),
        close: () => input.close(),
      };
    },
  };
}

/** An Int32Array would silently wrap, round or zero whatever does not fit. */
function toIntegers(tokens: Tokens): number[] {
  if (!Array.isArray(tokens) && !isTypedArray(tokens)) {
    refuse(`rows that are lists of tokens; found ${describe(tokens)}`);
  }
  const integers = [];
  for (let i = 0; i < tokens.length; i++) {
    const token: unknown = typeof tokens[i] === 'bigint' ? Number(tokens[i]) : tokens[i];
    if (typeof token !== 'number' || (token | 0) !== token) {
      refuse(`tokens that are 32-bit integers; found ${describe(tokens[i])} at index ${i}`);
    }
    integers.push(token | 0);
  }
  return integers;
}

function refuse(problem: string): never {
  const advice = 'Put a map before it that turns each row into its token ids.';
  throw new DogearError('INVALID_DATASET', `pack takes ${problem}. ${advice}`);
}
