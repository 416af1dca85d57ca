/**
 * All that we use of the internals of tfjs's optimizers, as of 4.22. Their `getWeights` leaks,
 * throws for Adamax, and leaves out Adam's decay powers, which `setWeights` only approximates.
 */
import { DogearError, quote } from '../../errors.js';
import type { LiveTensor } from '../../state/values.js';
import { engine, type NewTensor, type Variable } from '../engine.js';

const KNOWN = ['SGD', 'Momentum', 'Adagrad', 'Adadelta', 'RMSProp', 'Adam', 'Adamax'];

export interface Optimizer {
  getClassName(): string;
  getConfig(): Record<string, unknown>;
  iterations: number;
  iterations_: number;
  learningRate: number;
}

export interface OptimizerState<Tensor> {
  name: string;
  /** All settings but the learning rate, which a schedule may change. */
  settings: Record<string, unknown>;
  learningRate: number;
  iterations: number;
  /** The names of the weights that it trains. */
  trained: string[];
  /**
   * The tensors that it has from the start, such as Adam's decay powers. SGD and Momentum step by
   * such tensors, which need not agree with their `learningRate` and `momentum`.
   */
  variables: Record<string, Tensor>;
  /** Lists with a tensor for each trained weight. They are empty until the first step. */
  slots: Record<string, Tensor[]>;
}

interface Slot {
  originalName: string;
  variable: Variable;
}

/** The state holds the optimizer's own variables, not copies. */
export function liveOptimizerState(
  optimizer: Optimizer,
  trained: string[],
): OptimizerState<Variable> {
  const name = optimizer.getClassName();
  if (!KNOWN.includes(name)) refuse(quote(String(name)));
  if (isSubclass(optimizer)) refuse(`a subclass of ${name}`);
  const { learningRate, iterations } = optimizer;
  const settings = optimizer.getConfig();
  const plainFields = new Set(['iterations_', ...Object.keys(settings)]);
  delete settings.learningRate;
  const variables: Record<string, Variable> = {};
  const slots: Record<string, Variable[]> = {};
  for (const [field, value] of Object.entries(optimizer)) {
    if (value?.dataId) variables[field] = value;
    else if (Array.isArray(value) && value.every((slot) => slot?.variable)) {
      slots[field] = value.map((slot: Slot) => slot.variable);
    } else if (!plainFields.has(field) && typeof value !== 'function') {
      refuse(`${name} with the added field ${quote(field)}`);
    }
  }
  return { name, settings, learningRate, iterations, trained, variables, slots };
}

/** A subclass inherits its name. Of tfjs's own, only Momentum extends a class that has one. */
function isSubclass(optimizer: Optimizer): boolean {
  const parent: { className?: string } = Object.getPrototypeOf(optimizer.constructor);
  return parent.className !== (optimizer.getClassName() === 'Momentum' ? 'SGD' : undefined);
}

function refuse(found: string): never {
  const problem = `Expected one of the optimizers ${KNOWN.join(', ')}; found ${found}.`;
  const advice = 'Pass { optimizer: false }, and save its state yourself.';
  throw new DogearError('UNSUPPORTED_VALUE', `${problem} ${advice}`);
}

/** The state must fit. Its tensors stay the caller's to dispose. */
export function assignOptimizer(optimizer: Optimizer, state: OptimizerState<NewTensor>): void {
  const held = optimizer as unknown as Record<string, Variable | LiveTensor>;
  for (const [field, tensor] of Object.entries(state.variables)) {
    const old = held[field];
    if ('assign' in old) old.assign(tensor);
    else {
      held[field] = engine().keep(tensor.clone());
      old.dispose();
    }
  }
  const fields = optimizer as unknown as Record<string, Slot[]>;
  for (const [field, tensors] of Object.entries(state.slots)) {
    for (const { variable } of fields[field].splice(0)) variable.dispose();
    for (const [index, tensor] of tensors.entries()) {
      fields[field].push({ originalName: `${field}/${index}`, variable: tensor.variable(false) });
    }
  }
  optimizer.iterations_ = state.iterations;
  optimizer.learningRate = state.learningRate;
}
