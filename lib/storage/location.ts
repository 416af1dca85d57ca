import { openStorage } from './open.js';
import type { Storage } from './storage.js';

export type Location = string | URL | Storage;

/** Opens a path or URL, and passes on a storage as it is. */
export async function toStorage(location: Location): Promise<Storage> {
  return typeof location === 'string' || location instanceof URL ? openStorage(location) : location;
}
