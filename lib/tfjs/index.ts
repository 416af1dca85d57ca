export {
  loadModelState,
  modelState,
  type ModelState,
  type ModelStateOptions,
} from './model/model-state.js';
export { toTfDataset, type TfDataset, type TfDatasetOptions } from './to-tf-dataset.js';
export { useTensorflow, type TensorflowOptions } from './use-tensorflow.js';
