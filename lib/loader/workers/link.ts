import type { Reply, Request } from '../messages.js';
import type { Attachments } from '../parcel.js';

/** The way to a worker, which is a thread, a process or this thread itself. */
export interface Link {
  post(request: Request, attachments?: Attachments): void;
  /** Whether the program must wait for it. At first it need not. */
  keepAlive(needed: boolean): void;
  /** Ends it whatever it is doing. `onExit` follows. */
  kill(): void;
}

export interface LinkEvents {
  onReply(reply: Reply): void;
  onExit(exit: Exit): void;
}

export interface Exit {
  /** Goes on from "Worker 1", as in "exited with code 3". */
  how: string;
  cause?: unknown;
  /** Someone else ended it, so its dataset may well be sound. */
  killed?: boolean;
}
