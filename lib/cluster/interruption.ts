/** Puts off the end of the process by a signal until ranks and machines have been cleared away. */
import { setImmediate } from 'node:timers/promises';
import { DogearError } from '../errors.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export class Interruption extends DogearError {
  constructor(readonly signal: NodeJS.Signals) {
    super('CLOSED', `The cluster was stopped by ${signal}. Create another to go on.`);
  }
}

type Cleanup = (interruption: Interruption) => Promise<void>;

const cleanups = new Set<Cleanup>();
let handling: Promise<void> | undefined;

/** Returns the function that withdraws `cleanup`. */
export function onInterruption(cleanup: Cleanup): () => void {
  cleanups.add(cleanup);
  updateListeners();
  return () => {
    cleanups.delete(cleanup);
    updateListeners();
  };
}

/** Awaited before an error is handed to the program, so that it still ends by the signal. */
export async function interruptionHandled(): Promise<void> {
  await handling;
}

function updateListeners(): void {
  const isNeeded = cleanups.size > 0 || handling !== undefined;
  for (const signal of SIGNALS) {
    if (!isNeeded) process.off(signal, handle);
    // Ours goes first, to count the program's `once` listeners before they are removed.
    else if (!process.listeners(signal).includes(handle)) process.prependListener(signal, handle);
  }
}

/** A second signal changes nothing: under npm, one Ctrl-C arrives twice. */
function handle(signal: NodeJS.Signals): void {
  if (handling) return;
  const wouldHaveEnded = process.listenerCount(signal) === 1;
  const interruption = new Interruption(signal);
  // If a cleanup fails, there may be no one left to hand its error to.
  const cleaning = [...cleanups].map((cleanup) => cleanup(interruption).catch(console.error));
  handling = Promise.all(cleaning).then(async () => {
    // Warnings are printed on the next tick.
    await setImmediate();
    handling = undefined;
    updateListeners();
    if (wouldHaveEnded) process.off(signal, handle).kill(process.pid, signal);
  });
}
