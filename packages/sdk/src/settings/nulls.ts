/** A JavaScript program may give the SDK `null` for an option that it leaves out. */
export function withoutNulls<Options extends object>(options: Options): Options {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== null)) as Options;
}
