import { fork } from 'node:child_process';
import type { Reply } from '../messages.js';
import { seal, unseal, unwrap, wrap } from '../parcel.js';
import type { LoaderSettings } from '../settings.js';
import type { Link, LinkEvents } from './link.js';
import { scriptOf } from './script.js';

/** Flags that would have a child run something else, or fight its parent for a port. */
const PARENT_ONLY =
  /^(-e|-p|-pe|-i|--(eval|print|interactive|input-type|inspect|test|watch)\b.*)$/s;

export function startProcess(
  { heapLimitMb }: LoaderSettings,
  { onReply, onExit }: LinkEvents,
): Link {
  const child = fork(scriptOf('process'), [String(process.pid)], {
    execArgv: inheritedFlags().concat(heapLimitMb ? `--max-old-space-size=${heapLimitMb}` : []),
    serialization: 'advanced',
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  child.on('message', (sealed) => {
    const reply = unwrap<Reply>(unseal(sealed));
    if (reply) onReply(reply);
  });
  child.on('error', (cause) => onExit({ how: 'could not be started', cause }));
  // A child that has closed its channel can never answer.
  child.on('disconnect', () => setTimeout(() => child.kill('SIGKILL'), 1000).unref());
  child.on('exit', (code, signal) => {
    if (signal === null) onExit({ how: `exited with code ${code}` });
    else if (signal === 'SIGABRT') onExit({ how: 'aborted, as it does when out of memory' });
    else onExit({ how: `was ended by ${signal}`, killed: /KILL|TERM|INT|HUP/.test(signal) });
  });
  const keepAlive = (needed: boolean): void => {
    for (const handle of [child, child.channel]) handle?.[needed ? 'ref' : 'unref']();
  };
  keepAlive(false);
  return {
    // A send fails only when the child has gone, which 'exit' reports.
    post: (request, attachments) =>
      child.connected && child.send(seal(wrap(request, attachments)), () => {}),
    keepAlive,
    kill: () => child.kill('SIGKILL'),
  };
}

/** Node's flags for this program, such as those that load tsx, each with the value after it. */
function inheritedFlags(): string[] {
  let dropping = false;
  return process.execArgv.filter((word) => {
    if (word.startsWith('-')) dropping = PARENT_ONLY.test(word);
    return !dropping;
  });
}
