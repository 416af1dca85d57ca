/** A thread that ends a worker process whose parent has gone, even if its dataset is stuck in a loop. */
import { workerData as parent } from 'node:worker_threads';

setInterval(() => process.ppid === parent || process.kill(process.pid, 'SIGKILL'), 200);
