/** The types also resolve from CommonJS. */
import { IncrementalState } from 'dogear';

export const step: number = new IncrementalState({ step: 0 }).getState().step;
