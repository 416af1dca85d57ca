import { setTimeout as sleep } from 'node:timers/promises';
import { DogearError, quote } from '../../../../errors.js';
import { unreadable } from '../../file.js';

/** How long a server is waited for. Counts are of failures in a row, with no byte in between. */
export const RETRY_LIMITS = {
  silenceMillis: 10_000,
  silences: 3,
  /** Each wait is twice the last, so these ride out about a minute. */
  firstWaitMillis: 250,
  failures: 10,
  /** For a server that has never answered, whose name may be misspelt. */
  firstFailures: 5,
  longestRetryAfterMillis: 600_000,
};

/** The system's codes, such as ECONNRESET. Those of certificates and parsers are not retried. */
const PASSING_CODE = /^E(?!RR_|PROTO)[A-Z]+(_AGAIN)?$|^ERR_STREAM_PREMATURE_CLOSE$/;

/** What a task is waiting for. */
export interface RequestedFile {
  location: string;
  hasAnswered?: boolean;
}

/** A failure that another attempt may cure. */
export class TransientError extends Error {
  constructor(
    message: string,
    readonly details: { isSilence?: boolean; retryAfterMillis?: number } = {},
  ) {
    super(message);
  }
}

/** Counts the failures of one task, and waits between its attempts. */
export class Retries {
  #failures = 0;
  #silences = 0;

  constructor(
    private readonly requested: RequestedFile,
    private readonly signal?: AbortSignal,
  ) {}

  /** The task has made progress. */
  reset(): void {
    this.#failures = this.#silences = 0;
  }

  /** Resolves when it is time for another attempt, or throws if there will be none. */
  async after(error: unknown): Promise<void> {
    if (error instanceof DogearError) throw error;
    const { location, hasAnswered } = this.requested;
    const { code = '', message } = error as NodeJS.ErrnoException;
    const transient = error instanceof TransientError ? error : undefined;
    const { isSilence = false, retryAfterMillis = 0 } = transient?.details ?? {};
    const giveUp = (advice: string): DogearError => {
      const reason = transient ? message : quote(code || message);
      return unreadable(location, `The request failed (${reason}). ${advice}`);
    };
    if (!transient && !PASSING_CODE.test(code)) {
      throw giveUp("Check the URL, and the server's certificate.");
    }
    if (retryAfterMillis > RETRY_LIMITS.longestRetryAfterMillis) {
      throw giveUp(`The server asks for a wait of ${Math.ceil(retryAfterMillis / 1000)} s.`);
    }
    const most = hasAnswered ? RETRY_LIMITS.failures : RETRY_LIMITS.firstFailures;
    this.#silences += Number(isSilence);
    if (++this.#failures >= most || this.#silences >= RETRY_LIMITS.silences) {
      throw giveUp(`It was tried ${this.#failures} times. Check the network and the server.`);
    }
    // The first retry is at once, since a kept connection may simply have been closed.
    const wait = Math.floor(2 ** (this.#failures - 2)) * RETRY_LIMITS.firstWaitMillis;
    const jittered = wait * (0.75 + Math.random() / 2);
    const { signal } = this;
    // Only a reader that is closing aborts, and it drops this error.
    await sleep(Math.max(jittered, retryAfterMillis), undefined, { signal });
  }
}

/** Repeats `attempt` while it fails for a passing reason. */
export async function persevere<T>(
  requested: RequestedFile,
  attempt: () => Promise<T>,
): Promise<T> {
  const retries = new Retries(requested);
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      await retries.after(error);
    }
  }
}
