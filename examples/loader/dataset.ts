import { defineDataset, text, type DatasetContext } from 'dogear/data';

/** Each row also says which process made it, so that the demonstration can kill that one. */
export default defineDataset(import.meta.url, ({ args }: DatasetContext<{ files: string[] }>) =>
  text(args.files)
    .shuffle(2000)
    .map((line) => ({ line, pid: process.pid })),
);
