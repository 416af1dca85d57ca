/** Shows the first rows of Arrow IPC files, and checks that the source resumes exactly on them. */
import { DataLoader } from 'dogear/loader';
import { checkResumable } from 'dogear/testing';
import { arrow } from './arrow.js';

const paths = process.argv.slice(2);
if (paths.length > 0) {
  const dataset = (): ReturnType<typeof arrow> => arrow(paths, { interleave: 4 });
  await using loader = new DataLoader({ dataset, batchSize: 5 });
  for await (const batch of loader) {
    console.log(batch);
    break;
  }
  const { steps } = await checkResumable(dataset, { batchSize: 5, steps: 20, shuffle: true });
  console.log(`It resumed exactly after each of ${steps} batches.`);
} else {
  console.error('Usage: node dist/examples/custom-source/main.js FILE.arrow...');
  process.exitCode = 2;
}
