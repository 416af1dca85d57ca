import { Worker as Thread } from 'node:worker_threads';
import type { Reply } from '../messages.js';
import { unwrap, wrap } from '../parcel.js';
import type { LoaderSettings } from '../settings.js';
import type { Exit, Link, LinkEvents } from './link.js';
import { scriptOf } from './script.js';

export function startThread(
  { heapLimitMb }: LoaderSettings,
  { onReply, onExit }: LinkEvents,
): Link {
  // A thread inherits Node's flags, and with `--input-type` among them could not start from a file.
  const thread = new Thread(`import(${JSON.stringify(scriptOf('thread'))})`, {
    eval: true,
    resourceLimits: { maxOldGenerationSizeMb: heapLimitMb },
  });
  let crash: Exit | undefined;
  thread.on('message', (parcel) => {
    // V8 asks whether young arrays are worth a minor collection only when one is made, not when one
    // is moved here. Without this, large rows would be freed by major ones, which walk the whole heap.
    void new ArrayBuffer(1);
    const reply = unwrap<Reply>(parcel);
    if (reply) onReply(reply);
  });
  thread.on('error', (cause: NodeJS.ErrnoException | undefined) => {
    const isFull = cause?.code === 'ERR_WORKER_OUT_OF_MEMORY';
    crash = { how: isFull ? 'ran out of memory' : 'had an uncaught error', cause };
  });
  thread.on('messageerror', (cause) => {
    crash = { how: 'sent a message that could not be read', cause };
    onExit(crash);
    void thread.terminate();
  });
  thread.on('exit', (code) => onExit(crash ?? { how: `exited with code ${code}` }));
  thread.unref();
  return {
    post: (request, attachments) =>
      thread.postMessage(wrap(request, attachments), attachments?.movable),
    keepAlive: (needed) => (needed ? thread.ref() : thread.unref()),
    kill: () => void thread.terminate(),
  };
}
