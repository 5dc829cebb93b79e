// For the script that makes `protocol`. Not for other programs.
export { writeFolder } from "./folder.js";
export { renderProtocol } from "./render.js";
