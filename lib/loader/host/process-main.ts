import { Worker } from 'node:worker_threads';
import type { Request } from '../messages.js';
import { unseal, unwrap } from '../parcel.js';
import { Host } from './host.js';
import { becomeWorker } from './identity.js';
import { Pipe } from './pipe.js';

becomeWorker();
const host = new Host(new Pipe());
process.on('message', (sealed) => host.handle(unwrap(unseal(sealed)) as Request));
process.on('disconnect', () => process.exit());
// Terminals and launchers signal a whole process group. What that means is for the parent to decide.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});

const watchdog = new URL('./watchdog.js', import.meta.url);
new Worker(watchdog, { workerData: Number(process.argv.pop()), execArgv: [], env: {} }).unref();
