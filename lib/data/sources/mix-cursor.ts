/** One partition's way through a mix, whose weights may differ from those in its state. */
import { DogearError, quote, quoteWhole, warn } from '../../errors.js';
import { OwnedState, TrackedList } from '../../state/snapshots.js';
import { isObject } from '../../state/values.js';
import { closeAll } from '../close.js';
import { isSameProportion } from '../fingerprint.js';
import { END, type Cursor, type Pass } from '../plan.js';
import { draw, fold, type RandomKey } from '../random.js';
import { isRevived } from '../revive.js';
import { copyRow } from '../row.js';
import { keyOf, type StagedPlan } from '../stages/stage.js';
import { after, AGAIN, stepping, type Step } from '../stages/step.js';
import {
  checkData,
  planToRead,
  startFrom,
  type BranchState,
  type MixState,
  type Until,
} from './mix-state.js';

/** A branch that has not ended. `saved` stands for it until it is opened. */
interface Live<Row> {
  index: number;
  cursor?: Cursor<Row>;
  mayGain?: boolean;
  saved: unknown;
}

/**
 * A replay draws under the weights in the state, since those first drew its rows. Today's take over
 * at the first new draw, which is marked as uncertain so that no later replay goes back across it.
 */
export async function openMix<Row>(
  branches: BranchState<Row>[],
  until: Until,
  pass: Pass,
  saved: MixState | undefined,
): Promise<Cursor<Row>> {
  const key = fold(keyOf(pass, 'stage', 0), pass.partition);
  const today = branches.map(({ weight }) => weight);
  const state = startFrom(saved, branches, until);
  const names = state.names && unscanned(state.names);
  const data = state.data && new TrackedList([...state.data]);
  let { drawn, weights = today } = state;
  // A replay that began the mix anew, in a round of `repeat`, would not know its weights either.
  let isSwitchDue = saved ? !isSameProportion(weights, today) : names !== undefined;
  // The next state is taken at once, since a replay from this one may need a retired branch.
  if (isSwitchDue) pass.uncertain();
  let storedWeights = unscanned(weights);
  const ended: MixState['inputs'] = {};
  let live = branches.flatMap((branch, index): Live<Row> | [] => {
    const saved = state.inputs[index];
    if (!state.live.includes(index)) {
      if (saved === undefined) return [];
      if (!isRevived(planToRead(branch, index, state), pass, saved)) {
        ended[index] = new OwnedState(saved).value;
        return [];
      }
    }
    // A retired branch may hold a large buffer, which no delta should have to look through.
    const isKept = today[index] === 0 && isObject(saved);
    return { index, saved: isKept ? new OwnedState(saved).value : saved };
  });
  let chosen: Live<Row>;
  const close = (): Promise<void> => closeAll(all.map(({ cursor }) => cursor));
  const all = [...live];

  async function open(branch: Live<Row>): Promise<Cursor<Row>> {
    const { index } = branch;
    const { name, plan = await planRetired(branches[index]) } = branches[index];
    data?.set(index, checkData(name as string, data.items[index], plan.fingerprint));
    const own = { ...pass, key: keyOfBranch(pass, name, index), watch: undefined };
    branch.cursor = await plan.open(own, today[index] > 0 ? branch.saved : copyRow(branch.saved));
    branch.saved = undefined;
    branch.mayGain = plan.revives !== undefined;
    return branch.cursor;
  }
  function choose(): Step<Row> {
    if (isSwitchDue && !pass.replaying()) {
      [weights, storedWeights, isSwitchDue] = [today, unscanned(today), false];
      pass.uncertain();
    }
    let total = 0;
    for (const { index } of live) total += weights[index];
    if (total === 0) return END;
    let point = draw(key, drawn++) * total;
    for (const branch of live) {
      if (weights[branch.index] === 0) continue;
      chosen = branch;
      point -= weights[branch.index];
      if (point < 0) break;
    }
    if (chosen.cursor) return after(chosen.cursor.next(), handOn);
    return open(chosen).then((cursor) => after(cursor.next(), handOn));
  }
  function handOn(row: Row | typeof END): Step<Row> {
    if (row !== END) return row;
    if (until === 'all') return dropChosen();
    if (branches[chosen.index].plan?.endless) warnOfEarlyEnd(names, chosen.index, pass);
    live = [];
    return END;
  }
  async function dropChosen(): Promise<typeof AGAIN> {
    const { index, cursor, mayGain } = chosen;
    if (mayGain) ended[index] = new OwnedState(copyRow(cursor?.state())).value;
    chosen.cursor = undefined;
    live = live.filter((branch) => branch !== chosen);
    await cursor?.close();
    return AGAIN;
  }

  try {
    for (const branch of live) if (today[branch.index] > 0) await open(branch);
  } catch (error) {
    await Promise.allSettled([close()]);
    throw error;
  }
  return {
    next: stepping<Row>(choose),
    state(): MixState {
      const inputs = { ...ended };
      for (const { index, cursor, saved } of live) {
        if (cursor || saved !== undefined) inputs[index] = cursor ? cursor.state() : saved;
      }
      const indexes = live.map(({ index }) => index);
      return {
        drawn,
        live: indexes,
        inputs,
        weights: storedWeights,
        ...(data && { names, data: data.items }),
      };
    },
    close,
  };
}

function unscanned<Item>(items: readonly Item[]): readonly Item[] {
  return new TrackedList([...items]).items;
}

/** Only a replay reads a retired branch. Later stages decide by its rows what they give. */
async function planRetired<Row>({ name, makePlan }: BranchState<Row>): Promise<StagedPlan<Row>> {
  try {
    return await makePlan();
  } catch (cause) {
    const problem =
      `The state is from before the mix's branch ${quote(name as string)} was retired, so a few ` +
      `of its rows must be read again and dropped. That failed: ${quoteWhole(String(cause))}.`;
    const advice = 'Keep its data until each partition has given a row, and you have saved again.';
    throw new DogearError('WRONG_DATA', `${problem} ${advice}`, { cause });
  }
}

/** Each branch has a key of its own, so that equal pipelines draw differently. */
function keyOfBranch(pass: Pass, name: string | undefined, index: number): RandomKey {
  if (name === undefined) return keyOf(pass, 'branch', index);
  let key = keyOf(pass, 'name', name.length);
  for (let i = 0; i < name.length; i++) key = fold(key, name.charCodeAt(i));
  return key;
}

function warnOfEarlyEnd(
  names: readonly string[] | undefined,
  index: number,
  { partition }: Pass,
): void {
  const problem =
    `The mix's pipeline ${names ? quote(names[index]) : index} has no row to repeat on partition ` +
    `${partition}, so that partition ends and leaves its share of the other pipelines unread.`;
  warn('MIX_ENDED_EARLY', `${problem} Use fewer partitions, or until: 'all'.`);
}
