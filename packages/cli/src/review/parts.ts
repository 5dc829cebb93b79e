/** Patches, or pieces of one, that go into one turn. */
export type Part = string[];

const MAX_PART_BYTES = 400_000;
export const MIN_PART_BYTES = 4000;
/** About what Codex's own instructions and tools take. */
const CODEX_TOKENS = 10_000;
/** Fewer than code usually has, and as many as a Chinese character. */
const BYTES_PER_TOKEN = 3;

const sizeOf = (text: string): number => Buffer.byteLength(text);
export const bytesIn = (part: Part): number => sizeOf(part.join(""));

/** Half of the window's free room. The model needs the rest to read the code around a part, and to answer. */
export function partBytesFor(windowTokens: number | undefined, instructions: string): number {
  const free = ((windowTokens ?? Infinity) - CODEX_TOKENS) * BYTES_PER_TOKEN - sizeOf(instructions);
  return Math.max(MIN_PART_BYTES, Math.min(MAX_PART_BYTES, Math.floor(free / 2)));
}

/** Packs patches into parts of at most `limit` bytes. A patch that fits none is split by hunk, and a hunk by line. */
export function partsOf(patches: string[], limit: number): Part[] {
  return pack(
    patches.flatMap((patch) => splitPatch(patch, limit)),
    limit,
  );
}

function pack(pieces: string[], limit: number): Part[] {
  const parts: Part[] = [];
  let size = Infinity;
  for (const piece of pieces) {
    size += sizeOf(piece);
    if (size <= limit) parts.at(-1)?.push(piece);
    else {
      parts.push([piece]);
      size = sizeOf(piece);
    }
  }
  return parts;
}

function splitPatch(patch: string, limit: number): string[] {
  if (sizeOf(patch) <= limit) return [patch];
  const [header = "", ...hunks] = patch.split(/(?<=\n)(?=@@ )/);
  if (hunks.length === 0) return [patch];
  const room = Math.max(limit - sizeOf(header), limit / 2);
  const pieces = hunks.flatMap((hunk) => (sizeOf(hunk) <= room ? hunk : splitHunk(hunk, room)));
  return pack(pieces, room).map((body) => header + body.join(""));
}

/** Each piece says at which lines it begins, so that findings get true line numbers. */
function splitHunk(hunk: string, room: number): string[] {
  const [heading = "", ...lines] = hunk.slice(0, -1).split("\n");
  let [old = 0, now = 0] = [...heading.matchAll(/ [-+](\d+)/g)].map(([, start]) => Number(start));
  // A character has up to four bytes.
  const stretches = new RegExp(`^$|.{1,${Math.floor(room / 5)}}`, "gsu");
  const pieces: string[] = [];
  let size = Infinity;
  for (const line of lines) {
    const sign = line.slice(0, 1);
    for (const [stretch] of line.slice(1).matchAll(stretches)) {
      const text = `${sign}${stretch}\n`;
      if (size + sizeOf(text) > room) {
        const start = `@@ -${old} +${now} @@\n`;
        pieces.push(start);
        size = start.length;
      }
      pieces[pieces.length - 1] += text;
      size += sizeOf(text);
    }
    if (sign === " " || sign === "-") old++;
    if (sign === " " || sign === "+") now++;
  }
  return pieces;
}
