// One PostgreSQL server for a run of `--mode postgres`. The bridge's fixture gives each test a schema on it.
import { cluster } from "./postgres.js";

export default async function setup() {
  const { url, close } = await cluster(["fsync=off"]);
  process.env.TEST_STORE_URL = url;
  return close;
}
