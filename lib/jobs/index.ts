export type { ColumnType, Schema } from './formats/schema.js';
export type { Id } from './ledger/id.js';
export type { Ids } from './ledger/id-set.js';
export { RowLedger, type LedgerOptions } from './ledger/row-ledger.js';
export type { CallContext, JobOptions, RateLimit } from './options.js';
export type { JobProgress } from './progress.js';
export { runJob, type JobResult } from './run.js';
export type { Sink } from './sinks/sink.js';
export { postgresSink, type PostgresSinkOptions } from './sinks/postgres.js';
