// npm run soak [-- single|fleet --turns COUNT --seed TEXT --lease-ms MS]
import { SOAKS } from "./options.js";
import { soak } from "./soak.js";

for (const name of SOAKS) await soak(name);
