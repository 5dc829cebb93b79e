// npm run soak [-- single|fleet --turns COUNT --seed TEXT]
import { SOAKS } from "./options.js";

for (const name of SOAKS) await import(`./${name}.js`);
