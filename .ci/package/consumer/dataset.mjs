import { csv, defineDataset } from 'dogear/data';

export default defineDataset(import.meta.url, ({ args }) => csv(args.file).shuffle(100));
