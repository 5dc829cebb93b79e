// Takes one measurement, in a process of its own so that imports and peak memory are its alone.
import { loadClient } from "./timing.js";
import { WORKLOADS } from "./workloads.js";

const [workload, client, target] = process.argv.slice(2) as [keyof typeof WORKLOADS, string, string];
const value = await WORKLOADS[workload](() => loadClient(client), JSON.parse(target));
console.log(JSON.stringify({ value, mib: process.resourceUsage().maxRSS / 1024 }));
