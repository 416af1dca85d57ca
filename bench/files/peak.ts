/** Reads some batches, or all if that is 0, and prints the time and the most memory that it took. */
import { loaderOf } from './dataset.js';

const { args, options, batches } = JSON.parse(process.argv[2]);
const start = performance.now();
await using loader = loaderOf(args, options);
let peak = 0;
for await (const batch of loader) {
  if (batch.length > 0 && loader.step % 64 === 1) peak = Math.max(peak, process.memoryUsage.rss());
  if (loader.step === batches) break;
}
console.log(JSON.stringify({ millis: performance.now() - start, mb: peak / 1e6 }));
