/** Reads the shards that are named, and prints the most memory that this process held. */
import { readShards } from './pass.js';

const pass = await readShards(process.argv.slice(2));
console.log(JSON.stringify({ ...pass, peakBytes: 1024 * process.resourceUsage().maxRSS }));
