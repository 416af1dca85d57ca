export { defineDataset, type Dataset, type DatasetContext } from './dataset.js';
export { csv, type CsvOptions } from './files/formats/csv/csv.js';
export { jsonl, type JsonlOptions } from './files/formats/json/jsonl.js';
export { parquet, type ParquetOptions } from './files/formats/parquet/parquet.js';
export { text, type TextOptions } from './files/formats/text.js';
export {
  webdataset,
  type WebDatasetOptions,
  type WebDatasetRow,
} from './files/formats/webdataset.js';
export { wholeFiles, type WholeFile, type WholeFilesOptions } from './files/formats/whole-files.js';
export type { Indexed } from './indexed.js';
export type { Pipeline } from './pipeline.js';
export type { Random } from './random.js';
export { from, type FromOptions } from './sources/from.js';
export { mix } from './sources/mix.js';
export { paged, type Page } from './sources/paged.js';
export { sharded, type ShardedOptions, type ShardedSource } from './sources/sharded.js';
export type { BatchOptions } from './stages/batch.js';
export type { BucketOptions } from './stages/bucket.js';
export type { StatefulStage } from './stages/through.js';
