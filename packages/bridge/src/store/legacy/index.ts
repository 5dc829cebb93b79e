export { isFourMethodStore } from "./four-methods.js";
