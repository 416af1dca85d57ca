import { DogearError } from '../../errors.js';
import { A_BOOLEAN, checkArgument, checkOptions, type Rule } from '../../options.js';
import { Trail } from '../../state/path.js';
import {
  isLive,
  toRecord,
  type HostTensor,
  type LiveTensor,
  type Tensor,
} from '../../state/tensor.js';
import { engine, type Variable } from '../engine.js';
import { isOnGpu } from '../webgpu/backend.js';
import { download } from '../webgpu/fetcher.js';
import { isModel, type Layer } from './layers.js';
import { layoutOf } from './layout.js';
import {
  assignOptimizer,
  liveOptimizerState,
  type Optimizer,
  type OptimizerState,
} from './optimizer.js';
import { checkSameModel } from './same-model.js';

/** A `tf.LayersModel` or a `tf.Sequential`. */
interface Model extends Layer {
  optimizer?: object;
}

/** Plain data, whose tensors are host records: there is nothing to dispose. */
export interface ModelState<T = HostTensor> {
  /** Of its format. */
  version: number;
  layers: string[];
  weights: Record<string, T>;
  /** `null` if the model was not compiled, or if the optimizer was left out. */
  optimizer: OptimizerState<T> | null;
}

export interface ModelStateOptions {
  /** With `false`, only the weights are taken or loaded. The default is `true`. */
  optimizer?: boolean;
}

const VERSION = 1;
const A_MODEL: Rule = ['a tf.LayersModel', isModel];

/** Copies the weights and the optimizer as they are at the call, so training may go on at once. */
export async function modelState(
  model: Model,
  options: ModelStateOptions = {},
): Promise<ModelState> {
  return withRecords(liveState('modelState', model, options), (state) => state);
}

/**
 * Makes the model what it was, bit for bit. A state for another model is refused, and changes
 * nothing. If the state holds `tf.Tensor`s, they stay the caller's to dispose.
 */
export async function loadModelState(
  model: Model,
  state: ModelState<Tensor>,
  options: ModelStateOptions = {},
): Promise<void> {
  const live = liveState('loadModelState', model, options);
  if (state?.version > VERSION) {
    const problem = `The model's state has version ${state.version}; this release reads ${VERSION}.`;
    throw new DogearError('UNSUPPORTED_VERSION', `${problem} Upgrade Dogear.`);
  }
  const wanted = options.optimizer === false ? { ...state, optimizer: null } : state;
  checkSameModel(live, wanted);
  await withRecords(wanted, (records) =>
    engine().tidy(() => {
      // All tensors are made before any is assigned, since making one may fail.
      const { weights, optimizer } = mapTensors(records, ({ data, shape, dtype }) =>
        engine().makeTensor(data, shape, dtype),
      );
      // A weight's own `write` would apply its constraint once more, which alters bits.
      for (const [name, tensor] of Object.entries(weights)) live.weights[name].assign(tensor);
      if (optimizer) assignOptimizer(model.optimizer as Optimizer, optimizer);
    }),
  );
}

/** Gives `use` a copy of the state as it is now: at once, unless some tensors are on a GPU. */
function withRecords<T>(state: ModelState<Tensor>, use: (copy: ModelState) => T): T | Promise<T> {
  const remote: LiveTensor[] = [];
  const copy = mapTensors(state, (tensor, trail) =>
    isLive(tensor) && isOnGpu(tensor) ? remote.push(tensor) - 1 : toRecord(tensor, trail),
  );
  if (remote.length === 0) return use(copy as ModelState);
  return download(remote).then((records) =>
    use(mapTensors(copy, (item) => (typeof item === 'number' ? records[item] : item))),
  );
}

function liveState(owner: string, model: Model, options: ModelStateOptions): ModelState<Variable> {
  checkArgument(owner, 'model', model, A_MODEL);
  checkOptions(owner, options, { optimizer: A_BOOLEAN });
  const { layers, weights, trained } = layoutOf(model);
  const optimizer = options.optimizer === false ? undefined : (model.optimizer as Optimizer);
  return {
    version: VERSION,
    layers,
    weights,
    optimizer: optimizer ? liveOptimizerState(optimizer, trained) : null,
  };
}

function mapTensors<A, B>(
  { version, layers, weights, optimizer }: ModelState<A>,
  convert: (tensor: A, trail: Trail) => B,
): ModelState<B> {
  const at = (...path: string[]): Trail => new Trail(path);
  return {
    version,
    layers,
    weights: mapValues(weights, (tensor, name) => convert(tensor, at('weights', name))),
    optimizer: optimizer && {
      ...optimizer,
      variables: mapValues(optimizer.variables, (tensor, name) =>
        convert(tensor, at('optimizer', 'variables', name)),
      ),
      slots: mapValues(optimizer.slots, (tensors, name) =>
        tensors.map((tensor, index) =>
          convert(tensor, at('optimizer', 'slots', name, String(index))),
        ),
      ),
    },
  };
}

function mapValues<A, B>(
  record: Record<string, A>,
  convert: (value: A, key: string) => B,
): Record<string, B> {
  return Object.fromEntries(
    Object.entries(record).map(([key, value]) => [key, convert(value, key)]),
  );
}
