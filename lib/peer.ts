import { DogearError } from './errors.js';

/**
 * Says what to install when the `import()` of an optional peer fails. Pass it to that import's own
 * `.catch()`, by which a bundler knows that the package may be missing.
 */
export function missingPeer(name: string, feature: string): (cause: unknown) => never {
  return (cause) => {
    const { code, message } = cause as NodeJS.ErrnoException;
    if (!code?.endsWith('MODULE_NOT_FOUND') || !message.includes(`'${name}'`)) throw cause;
    const problem = `${feature} needs ${name}, which is not installed. Run: npm install ${name}`;
    throw new DogearError('MISSING_PEER', problem, { cause });
  };
}
