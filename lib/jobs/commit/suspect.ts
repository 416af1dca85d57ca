/** A job that may have published rows from a damaged file goes on only when the user says so. */
import { DogearError, quoteWhole } from '../../errors.js';
import { hasCome } from '../../ranks/poll.js';
import { asFolder, partName, persist, type Places } from '../places.js';
import type { JobState } from './job-state.js';

type Suspect = NonNullable<JobState['suspect']>;

const waiverOf = ({ generation }: Suspect): string => `suspect-${generation}.accepted`;

/** Throws unless the job has no suspect output, or the user has accepted it. */
export async function checkIsTrusted(job: JobState, places: Places): Promise<void> {
  const { suspect } = job;
  if (!suspect || (await persist(() => hasCome(places.checkpoint, waiverOf(suspect))))) return;
  throw suspectOutput(job, suspect, places);
}

export function suspectOutput(
  { files, format }: JobState,
  suspect: Suspect,
  { checkpoint, output }: Places,
  cause?: unknown,
): DogearError {
  const parts = [...new Set([0, files.results - 1])].map((part) => `${partName(part)}.${format}`);
  const holder =
    files.results > 0 && format !== 'sink'
      ? `The output ${parts.join(' to ')} in ${quoteWhole(output.url)}`
      : 'What the job has written';
  const problem =
    `${quoteWhole(suspect.file)} turned out damaged after rows of it were processed. ` +
    `${holder} is suspect: results for that file's rows may be wrong.`;
  const waiver = quoteWhole(asFolder(checkpoint.url) + waiverOf(suspect));
  const advice =
    'Restore the file, and start afresh with another checkpoint and output. To go on with this ' +
    `output once you have checked those rows, create an empty file at ${waiver}.`;
  return new DogearError('SUSPECT_OUTPUT', `${problem} ${advice}`, cause ? { cause } : {});
}
