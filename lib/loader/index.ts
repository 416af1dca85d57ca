export { DataLoader } from './data-loader.js';
export type { LoaderState } from './loader-state.js';
export type { LoaderOptions } from './settings.js';
