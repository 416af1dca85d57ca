/** The one form in which a producer reads every kind of dataset. */
import type { Awaitable, Cursor, Pass } from '../../data/plan.js';
import type { News, Start } from '../messages.js';
import type { DatasetState } from '../position/loader-state.js';

/** A dataset of any kind, opened for one partition. */
export interface Source extends Omit<Cursor<unknown>, 'state'> {
  /** How many of the partition's rows lie behind it. */
  place: number;
  /** Missing where the place is all that there is to keep. */
  state: (() => Awaitable<DatasetState>) | undefined;
  /** Its rows need no check or copy. */
  fresh: boolean;
  /** The user's code shares out the rows, and may have forgotten to. */
  splitsItself: boolean;
  /** A resume may give it rows after its end, so its last state is kept. */
  mayGain?: boolean;
}

/** What a partition is opened with. */
export interface Opening {
  start: Start;
  /** Is called after the dataset's function, which may have called `useTensorflow`. */
  saved(): DatasetState | undefined;
  tell(news: News): void;
  hooks: Pick<Pass, 'skip' | 'uncertain' | 'replaying' | 'watch'>;
}
