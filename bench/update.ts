import { isDeepStrictEqual } from 'node:util';
import { decodeDelta, encodeDelta, IncrementalState, type Delta } from 'dogear';
import { race, timed } from './race.js';
import { atLeast, figure, printTable } from './report.js';
import { requireRight, type Trial } from './trial.js';
import { random, row, workloads, type Row } from './workloads.js';

interface State {
  buffer: Row[];
}
type Step = (state: State) => void;
type MakeDelta = (sender: IncrementalState<State>, state: State, step: Step) => Delta;

/** Races the `records` workload through `update` against the same through `generateDelta`. */
export async function measureUpdate(rounds: number): Promise<void> {
  const rows = [];
  for (const deliver of [false, true]) {
    const scanned = recordsTrial((sender, state) => sender.generateDelta(state), deliver);
    const updated = recordsTrial((sender, _, step) => sender.update(step), deliver);
    const costs = await race({ scan: scanned.entrant, update: updated.entrant }, rounds);
    requireRight('update', scanned, updated);
    rows.push({
      Timed: deliver ? 'with encode, decode and apply' : 'the call alone',
      'generateDelta, µs': figure(costs.scan.micros),
      'update, µs': figure(costs.update.micros),
      Speed: atLeast(costs.scan.micros / costs.update.micros, 5),
    });
  }
  printTable('records through update', rows);
}

function recordsTrial(makeDelta: MakeDelta, deliver: boolean): Omit<Trial, 'largestMessage'> {
  const next = random(1);
  const state = workloads.records.init(next, 1);
  const sender = new IncrementalState(state);
  const receiver = new IncrementalState(state);
  let replaced: [number, Row][] = [];
  const step: Step = ({ buffer }) => {
    for (const [index, fresh] of replaced) buffer[index] = fresh;
  };
  const prepare = (): void => {
    replaced = Array.from({ length: 32 }, () => [next(state.buffer.length), row(next)]);
    step(state);
  };
  const send = (): number => {
    const delta = makeDelta(sender, state, step);
    if (deliver) receiver.applyDelta(decodeDelta(encodeDelta(delta)));
    return 0;
  };
  return {
    entrant: timed(prepare, send),
    isRight: () => isDeepStrictEqual((deliver ? receiver : sender).getState(), state),
  };
}
