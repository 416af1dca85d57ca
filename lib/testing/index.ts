export { checkResumable, type CheckOptions, type CheckReport } from './check-resumable.js';
export { checkSink, type SinkCheck } from './check-sink.js';
