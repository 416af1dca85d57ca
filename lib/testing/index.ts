export { checkResumable, type CheckOptions, type CheckReport } from './check-resumable.js';
