// Takes one measurement, in a process of its own so that imports and peak memory are its alone.
import { WORKLOADS } from "./workloads.js";

const [workload, client, target] = process.argv.slice(2) as [keyof typeof WORKLOADS, string, string];
const value = await WORKLOADS[workload](async () => (await import(`./clients/${client}.js`)).open, JSON.parse(target));
console.log(JSON.stringify({ value, mib: process.resourceUsage().maxRSS / 1024 }));
