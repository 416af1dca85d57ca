export type { ModelState } from './model/format.js';
export { loadModelState, modelState, type ModelStateOptions } from './model/model-state.js';
export { toTfDataset, type TfDataset, type TfDatasetOptions } from './to-tf-dataset.js';
export { useTensorflow, type TensorflowOptions } from './use-tensorflow.js';
