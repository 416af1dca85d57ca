export { useTensorflow, type TensorflowOptions } from './use-tensorflow.js';
