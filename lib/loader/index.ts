export { DataLoader } from './data-loader.js';
export type { LoaderState } from './position/loader-state.js';
export type { LoaderOptions } from './settings.js';
