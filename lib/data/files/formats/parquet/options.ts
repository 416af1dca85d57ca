import type { HiveOptions } from '../hive.js';

/**
 * The options of `parquet`.
 *
 * @example
 * const options: ParquetOptions = { columns: ['id', 'text'], interleave: 4 };
 */
export interface ParquetOptions extends HiveOptions {
  /** The top-level columns to read. The others are not fetched. Default: all. */
  columns?: readonly string[];
  /** A Date holds milliseconds; `'bigint'` gives nanoseconds since 1970. Default: `'date'`. */
  timestamps?: 'date' | 'bigint';
  /**
   * How many row groups each partition holds and draws from at once, from 1 to 4,096. Default: 1.
   */
  interleave?: number;
}
