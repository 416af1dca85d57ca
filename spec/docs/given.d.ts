/** What the docs' samples use without defining it. Whatever is Dogear's has its real type. */
/* eslint-disable @typescript-eslint/no-explicit-any */
declare const IncrementalState: typeof import('dogear').IncrementalState;
declare const flatten: typeof import('dogear').flatten;
declare const unflatten: typeof import('dogear').unflatten;
declare const paged: typeof import('dogear/data').paged;
declare const defineDataset: typeof import('dogear/data').defineDataset;
declare const openStorage: typeof import('dogear/storage').openStorage;
declare const CheckpointStore: typeof import('dogear/checkpoint').CheckpointStore;
declare const StorageWriter: typeof import('dogear/checkpoint').StorageWriter;
declare const useTensorflow: typeof import('dogear/tfjs').useTensorflow;
declare const runJob: typeof import('dogear/jobs').runJob;
declare const tf: typeof import('@tensorflow/tfjs');

declare const tracker: import('dogear').IncrementalState<any>;
declare const dataset: import('dogear/data').Dataset<any, any>;
declare const loader: import('dogear/loader').DataLoader<any, any>;
declare const store: import('dogear/checkpoint').CheckpointStore;
declare const model: import('@tensorflow/tfjs').LayersModel;
declare const batches: import('dogear/tfjs').TfDataset<any>;
declare const buildAndCompile: () => import('@tensorflow/tfjs').LayersModel;

declare let api, credentials, encode, END_OF_TEXT, LINES, readLine, row, save, saved, saving;
declare const options: import('dogear/jobs').JobOptions;
declare let embed, examples, rows, slot, state, step, train;
