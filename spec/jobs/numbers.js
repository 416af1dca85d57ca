/** Rows with the ids below `args.count`, in a state that has a buffer. */
import { defineDataset, from } from 'dogear/data';

export default defineDataset(import.meta.url, ({ args }) =>
  from({ length: args.count, get: (id) => ({ id }) }).shuffle(30),
);
