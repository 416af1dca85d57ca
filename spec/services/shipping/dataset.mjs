import { csv, defineDataset, jsonl, mix } from 'dogear/data';

export const dataset = defineDataset(import.meta.url, () =>
  mix([jsonl('{a,b}.jsonl.*'), csv('c.csv')], { weights: [1, 1], until: 'all' }).shuffle(50),
);
