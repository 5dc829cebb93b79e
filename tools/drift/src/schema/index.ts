export { installCodex } from "../source/install.js";
export { loadBinary } from "../source/load.js";
export { emitBundle } from "./emit.js";
export { type Method, type MethodKind, methodsOf } from "./methods.js";
export {
  type Definitions,
  mapChildren,
  mapValues,
  normalize,
  reachableFrom,
  referencesOf,
  type Schema,
  sortKeys,
  tagOf,
} from "./normalize.js";
