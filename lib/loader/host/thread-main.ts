import { parentPort, type MessagePort } from 'node:worker_threads';
import type { Request } from '../messages.js';
import { unwrap, wrap } from '../parcel.js';
import { Host } from './host.js';
import { becomeWorker } from './identity.js';

becomeWorker();
const port = parentPort as MessagePort;
const host = new Host({
  send: (reply, attachments) => port.postMessage(wrap(reply, attachments), attachments?.movable),
  exit: () => process.exit(),
});
port.on('message', (parcel) => host.handle(unwrap(parcel) as Request));
