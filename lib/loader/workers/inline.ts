import { Host } from '../host/host.js';
import type { LoaderSettings } from '../settings.js';
import type { Link, LinkEvents } from './link.js';

/** Hosts partitions in the consumer's own thread. */
export function startInline({ create }: LoaderSettings, { onReply, onExit }: LinkEvents): Link {
  const exit = (): void => onExit({ how: 'ended' });
  const host = new Host({ send: onReply, exit }, create);
  return {
    post: (request) => host.handle(request),
    keepAlive() {},
    kill() {
      host.handle({ type: 'exit' });
      exit();
    },
  };
}
