/** Reads the sample in its argument, and prints the most memory that it was seen to hold. */
import { loaderOf } from './dataset.js';

await using loader = loaderOf(JSON.parse(process.argv[2]));
let peak = 0;
for await (const batch of loader) {
  if (batch.length > 0 && loader.step % 64 === 1) peak = Math.max(peak, process.memoryUsage.rss());
}
console.log(peak);
