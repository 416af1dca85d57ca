export {
  loadModelState,
  modelState,
  type ModelState,
  type ModelStateOptions,
} from './model-state.js';
export { toTfDataset, type TfDataset } from './to-tf-dataset.js';
export { useTensorflow, type TensorflowOptions } from './use-tensorflow.js';
