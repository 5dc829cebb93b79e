/** Leaves the model room to read the code around a part, and to answer. */
const MAX_PART_CHARACTERS = 400_000;
const MAX_LINE_CHARACTERS = 100_000;
const STRETCHES = new RegExp(`^$|.{1,${MAX_LINE_CHARACTERS}}`, "gsu");

/** Packs patches into parts that each fit one turn. A patch that fits none is split by hunk, and a hunk by line. */
export function partsOf(patches: string[]): string[] {
  return pack(patches.flatMap(splitPatch), MAX_PART_CHARACTERS);
}

function pack(pieces: string[], limit: number): string[] {
  const parts: string[] = [];
  for (const piece of pieces) {
    const last = parts.at(-1);
    if (last !== undefined && last.length + piece.length <= limit) parts[parts.length - 1] = last + piece;
    else parts.push(piece);
  }
  return parts;
}

function splitPatch(patch: string): string[] {
  if (patch.length <= MAX_PART_CHARACTERS) return [patch];
  const [header = "", ...hunks] = patch.split(/(?<=\n)(?=@@ )/);
  const room = MAX_PART_CHARACTERS - header.length;
  return pack(
    hunks.flatMap((hunk) => (hunk.length <= room ? hunk : splitHunk(hunk))),
    room,
  ).map((body) => header + body);
}

/** Each piece says at which lines it begins, so that findings get true line numbers. */
function splitHunk(hunk: string): string[] {
  const [heading = "", ...lines] = hunk.slice(0, -1).split("\n");
  let [old = 0, now = 0] = [...heading.matchAll(/ [-+](\d+)/g)].map(([, start]) => Number(start));
  const pieces: string[] = [];
  for (const line of lines) {
    const sign = line.slice(0, 1);
    for (const [stretch] of line.slice(1).matchAll(STRETCHES)) {
      if ((pieces.at(-1)?.length ?? Infinity) > MAX_LINE_CHARACTERS) pieces.push(`@@ -${old} +${now} @@\n`);
      pieces[pieces.length - 1] += `${sign}${stretch}\n`;
    }
    if (sign === " " || sign === "-") old++;
    if (sign === " " || sign === "+") now++;
  }
  return pieces;
}
