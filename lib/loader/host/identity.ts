/** Global, since a dataset's module may load a copy of Dogear of its own. */
const WORKER = Symbol.for('dogear.worker');

/** Whether this thread is a loader's worker. */
export function isWorker(): boolean {
  return WORKER in globalThis;
}

export function becomeWorker(): void {
  Reflect.set(globalThis, WORKER, true);
}
