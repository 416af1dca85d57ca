import { setImmediate as settle } from 'node:timers/promises';
import { vi } from 'vitest';
import { DogearError } from '../../lib/errors.js';
import type { Storage } from '../../lib/storage/index.js';
import { random } from '../state/arbitraries.js';

/** The chance of each, for every storage call. */
export interface Faults {
  /** The process stops for a while, perhaps for longer than anyone waits. */
  pause?: number;
  /** The process never runs again. Writes that it had started may still land. */
  kill?: number;
  /** The call rejects. A write may have landed, or may land later. */
  failure?: number;
  /** A read that finds nothing is remembered, as on NFS, and repeated for a minute. */
  staleLookup?: number;
}

export interface Process {
  /** The keys that it has written, in order. */
  written: string[];
  isKilled: boolean;
  isDone: boolean;
  pausedUntil: number;
}

interface Call {
  process: Process;
  isWrite: boolean;
  effect(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const TIMERS = ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'Date'] as const;
const STALE_MS = 60_000;
const MOST_TURNS = 200_000;

/**
 * Runs programs that share a storage, one call at a time, in an order and with faults that a seed
 * decides. Time is simulated: a call takes a millisecond, and waiting is free. The programs may be
 * anything that reaches the outside only through their `Storage` and the global timers.
 */
export class World {
  /** What the storage holds. Tests may look at it and damage it. */
  readonly files = new Map<string, Uint8Array>();
  /** A seeded whole number below a bound. */
  readonly below: (bound: number) => number;
  /** How many of each fault there were. */
  readonly counts = { pause: 0, kill: 0, failure: 0, lostReply: 0, staleLookup: 0 };
  /** What the programs warned of, by code. */
  readonly warnings: string[] = [];
  faults: Faults;
  #calls: Call[] = [];
  #processes: Process[] = [];
  #events: { at: number; action(): void }[] = [];
  #errors: unknown[] = [];
  #turn = 0;

  constructor(seed: number, faults: Faults = {}) {
    this.below = random(2 * seed);
    this.faults = faults;
  }

  /** A seeded number in [0, 1). */
  random(): number {
    return this.below(2 ** 32) / 2 ** 32;
  }

  /** Acts once this many more calls are made, or sooner if there is nothing else to do. */
  after(calls: number, action: () => void): void {
    this.#events.push({ at: this.#turn + calls, action });
    this.#events.sort((a, b) => a.at - b.at);
  }

  /** Starts a program after that many calls. If it rejects, so does `run`. */
  spawn(program: (storage: Storage, process: Process) => Promise<unknown>, after = 0): void {
    this.after(after, () => {
      const process = { written: [], isKilled: false, isDone: false, pausedUntil: 0 };
      this.#processes.push(process);
      program(this.#storageOf(process), process)
        .catch((error) => this.#errors.push(error))
        .finally(() => (process.isDone = true));
    });
  }

  /** Runs until every program has ended or been killed. It can be called again with new ones. */
  async run(): Promise<void> {
    const { emitWarning } = process;
    process.emitWarning = (message, options) => void this.warnings.push(options.code);
    vi.useFakeTimers({ toFake: [...TIMERS], now: 0 });
    try {
      for (let turns = 0; this.#step(); turns++) {
        await settle();
        if (this.#errors.length > 0) throw this.#errors[0];
        if (turns > MOST_TURNS) throw new Error('The programs do not end.');
      }
    } finally {
      vi.useRealTimers();
      process.emitWarning = emitWarning;
    }
  }

  /** Returns whether there was anything to do. */
  #step(): boolean {
    const ready = this.#calls.filter(({ process }) => process.pausedUntil <= this.#turn);
    const isAlive = this.#processes.some(({ isKilled, isDone }) => !isKilled && !isDone);
    const isIdle = !isAlive && this.#calls.length === 0;
    if (this.#events.length > 0 && (isIdle || this.#events[0].at <= this.#turn)) {
      this.#events.shift().action();
      return true;
    }
    this.#turn++;
    if (ready.length > 0) {
      this.#serve(ready[this.below(ready.length)]);
      if (this.#turn % 4 === 0) vi.advanceTimersByTime(4);
    } else if (isAlive && vi.getTimerCount() > 0) {
      vi.advanceTimersToNextTimer();
    } else if (this.#calls.length > 0) {
      const wakeUp = Math.min(...this.#calls.map(({ process }) => process.pausedUntil));
      this.#turn = Math.min(wakeUp, this.#events[0]?.at ?? Infinity);
    }
    return !isIdle;
  }

  #serve(call: Call): void {
    const { process } = call;
    const strikes = (fault: keyof Faults) =>
      !process.isKilled && this.random() < (this.faults[fault] ?? 0) && ++this.counts[fault] > 0;
    // Most harm comes of a write that arrives late.
    if (strikes('pause') || (call.isWrite && (strikes('pause') || strikes('pause')))) {
      process.pausedUntil = this.#turn + 2 ** (2 + this.below(9));
      return;
    }
    if (strikes('kill')) process.isKilled = true;
    this.#calls.splice(this.#calls.indexOf(call), 1);
    if (!process.isKilled && !strikes('failure')) return call.resolve(call.effect());

    if (!process.isKilled) call.reject(new DogearError('STORAGE_FAILED', 'A simulated failure.'));
    if (!call.isWrite || this.random() < 0.4) return;
    this.counts.lostReply++;
    if (this.random() < 0.5) call.effect();
    else this.after(2 ** this.below(8), call.effect);
  }

  #storageOf(process: Process): Storage {
    const { files } = this;
    const call = <T>(isWrite: boolean, effect: () => T) =>
      new Promise<T>((resolve, reject) => {
        if (!process.isKilled) this.#calls.push({ process, isWrite, effect, resolve, reject });
      });
    /** Until when this process believes each key to be missing. */
    const missing = new Map<string, number>();
    const read = (key: string) => {
      const { staleLookup } = this.faults;
      if (Date.now() < (missing.get(key) ?? 0)) return undefined;
      if (!files.has(key) && staleLookup && this.random() < staleLookup) {
        missing.set(key, Date.now() + STALE_MS);
        this.counts.staleLookup++;
      }
      return files.get(key);
    };
    const write = (key: string, bytes: Uint8Array, mayReplace: boolean) => {
      const own = new Uint8Array(bytes);
      return call(true, () => {
        if (!mayReplace && files.has(key)) return false;
        files.set(key, own);
        missing.delete(key);
        process.written.push(key);
        return true;
      });
    };
    const keysAt = (prefix: string) => [...files.keys()].filter((key) => key.startsWith(prefix));
    const storage: Storage = {
      url: 'simulated:',
      get: (key, range) => call(false, () => read(key)?.slice(range?.start, range?.end)),
      put: async (key, bytes) => void (await write(key, bytes, true)),
      putIfAbsent: (key, bytes) => write(key, bytes, false),
      // A listing takes from its call to its turn, and may miss what came or went meanwhile.
      list: (prefix) => {
        const before = keysAt(prefix);
        return call(false, () => {
          const isSeen = (key) => (files.has(key) && before.includes(key)) || this.random() < 0.5;
          return [...new Set([...before, ...keysAt(prefix)])].filter(isSeen).sort();
        });
      },
      delete: (key) => call(true, () => void files.delete(key)),
      deletePrefix: async (prefix) => {
        for (const key of await storage.list(prefix)) await storage.delete(key);
      },
    };
    return storage;
  }
}
