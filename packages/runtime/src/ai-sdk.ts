export { toUIMessageStreamResponse, type UIMessageStreamOptions } from "./ui-stream/response.js";
