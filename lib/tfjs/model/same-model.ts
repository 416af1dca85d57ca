import { DogearError, quote } from '../../errors.js';
import type { Tensor } from '../../state/tensor.js';
import type { ModelState } from './format.js';

/** Facts about a model, by what they are facts of. */
type Outline = Map<string, string>;

/** Refuses a state that the model did not, and could not, give. */
export function checkSameModel(model: ModelState<Tensor>, state: ModelState<Tensor>): void {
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
