// The files in schema/, as JSON text. The build writes the module.
export const pin: string;
export const bundle: string;
export const responses: string;
/** The version of this package. */
export const release: string;
