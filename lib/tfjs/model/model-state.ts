import { DogearError, quote } from '../../errors.js';
import { A_BOOLEAN, checkArgument, checkOptions, type Rule } from '../../options.js';
import { isLive, toRecord, type LiveTensor, type Tensor } from '../../state/values.js';
import { engine, type Variable } from '../engine.js';
import { isOnGpu } from '../webgpu/backend.js';
import { download } from '../webgpu/fetcher.js';
import { mapTensors, VERSION, type ModelState } from './format.js';
import { isModel, type Layer } from './layers.js';
import { layoutOf } from './layout.js';
import { assignOptimizer, liveOptimizerState, type Optimizer } from './optimizer.js';

/** A `tf.LayersModel` or a `tf.Sequential`. */
interface Model extends Layer {
  optimizer?: object;
}

/**
 * The options of `modelState` and `loadModelState`.
 *
 * @example
 * const weightsOnly = await modelState(model, { optimizer: false });
 */
export interface ModelStateOptions {
  /** With `false`, only the weights are taken or loaded. The default is `true`. */
  optimizer?: boolean;
}

const A_MODEL: Rule = ['a tf.LayersModel', isModel];

/**
 * Copies all weights, trainable or not, and by default the optimizer, as they are at the call.
 * Training may go on at once, also while they are read back from WebGPU.
 *
 * A custom layer is saved with its own weights, and with the layers and models in its public
 * fields, or in arrays, plain objects, Maps and Sets there. Renaming such a field makes it another
 * model. A layer in a private field or in an object of your own class is saved only if its weights
 * are listed, and those must be listed in the order in which they were made. Every entry of
 * `model.weights` is saved, or the model is refused.
 *
 * The optimizer must be one of tfjs's seven, and not a subclass or one with an added field. A
 * method may be replaced on the instance, but what its closure holds is not saved.
 *
 * @throws `UNSUPPORTED_VALUE` for an optimizer or a weight that cannot be saved,
 * `UNREADABLE_TENSOR` or `DEVICE_LOST` if a weight's values are gone, and `INVALID_ARGUMENT` for
 * anything but a model.
 * @example
 * await store.save(loader.step, { loader, model: await modelState(model) });
 */
export async function modelState(
  model: Model,
  options: ModelStateOptions = {},
): Promise<ModelState> {
  return withRecords(liveState('modelState', model, options), (state) => state);
}

/**
 * Makes the model what it was, bit for bit, by default with its optimizer and learning rate.
 * Compile it first, and freeze again any layer that was frozen after `compile`. If the state holds
 * `tf.Tensor`s, they stay the caller's to dispose.
 *
 * @throws `WRONG_MODEL`, with the first difference, for the state of another model,
 * `UNSUPPORTED_VERSION` for one from a later release, `UNSUPPORTED_VALUE` for a broken tensor in
 * it, and `INVALID_ARGUMENT` for anything else that `modelState` did not give. The model is then as
 * it was.
 * @example
 * const saved = await store.load<{ model: ModelState }>();
 * if (saved) await loadModelState(model, saved.state.model);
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

/** Facts about a model, by what they are facts of. */
type Outline = Map<string, string>;

/** Refuses a state that the model did not, and could not, give. */
function checkSameModel(model: ModelState<Tensor>, state: ModelState<Tensor>): void {
  const [expected, found] = [outlineOf(model), checkedOutlineOf(state)];
  for (const what of new Set([...expected.keys(), ...found.keys()])) {
    if (expected.get(what) === found.get(what)) continue;
    const [own, other] = [expected, found].map((outline) => outline.get(what));
    const advice = what.startsWith('the optimizer')
      ? 'Compile the model as it was before loading, or pass { optimizer: false }.'
      : 'Build the model as it was when the state was taken.';
    throw new DogearError(
      'WRONG_MODEL',
      `The state is of another model. For ${what}, this model has ${own ? quote(own) : 'none'} ` +
        `and the state has ${other ? quote(other) : 'none'}. ${advice}`,
    );
  }
}

function checkedOutlineOf(state: ModelState<Tensor>): Outline {
  try {
    return outlineOf(state);
  } catch (cause) {
    const message =
      'loadModelState takes what `await modelState(model)` gave; found something of another form.';
    throw new DogearError('INVALID_ARGUMENT', message, { cause });
  }
}

function outlineOf({ layers, weights, optimizer }: ModelState<Tensor>): Outline {
  const outline: Outline = new Map();
  const add = (what: string, facts: object, show: (fact: never) => string = String): void => {
    for (const [name, fact] of Object.entries(facts)) {
      outline.set(`${what} ${/^\d+$/.test(name) ? name : quote(name)}`, show(fact as never));
    }
  };
  const typeOf = ({ dtype, shape }: Tensor): string => `${dtype} [${shape.join(', ')}]`;
  add('layer', Object.fromEntries(layers.map((layer) => layer.split(/: (.*)/s))));
  add('weight', weights, typeOf);
  if (optimizer === null) return outline;
  outline.set('the optimizer', optimizer.name);
  add("the optimizer's setting", optimizer.settings);
  add("the optimizer's trained weight", optimizer.trained);
  add("the optimizer's variable", optimizer.variables, typeOf);
  // Before its first step an optimizer has empty slots, so their tensors are not compared.
  add("the optimizer's slot", optimizer.slots, (slot) => (Array.isArray(slot) ? 'a list' : ''));
  outline.set("the optimizer's learning rate", `a ${typeof optimizer.learningRate}`);
  outline.set("the optimizer's step count", `a ${typeof optimizer.iterations}`);
  return outline;
}
