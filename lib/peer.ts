import { DogearError } from './errors.js';

/** Awaits the `import()` of an optional peer, and says what to install if it is missing. */
export async function loadPeer<Module>(
  name: string,
  feature: string,
  loading: Promise<Module>,
): Promise<Module> {
  try {
    return await loading;
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    if (!code?.endsWith('MODULE_NOT_FOUND') || !message.includes(`'${name}'`)) throw cause;
    const problem = `${feature} needs ${name}, which is not installed. Run: npm install ${name}`;
    throw new DogearError('MISSING_PEER', problem, { cause });
  }
}
